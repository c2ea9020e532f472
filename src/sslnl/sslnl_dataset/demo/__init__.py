"""The demo: synthetic Dutch."""
