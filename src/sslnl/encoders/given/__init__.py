"""Encoders that are no transformers model: a function, or frames that were saved elsewhere."""
