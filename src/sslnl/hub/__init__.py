"""Thin adapters to the Hugging Face libraries."""
