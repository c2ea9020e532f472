"""Sampling a new set from aligned speech."""
