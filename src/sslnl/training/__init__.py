"""Recipes for training."""
