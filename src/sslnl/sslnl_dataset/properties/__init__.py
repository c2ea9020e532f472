"""The tokens of any DATA, and what can be asked of each: its features, its acoustics, its speaker."""
