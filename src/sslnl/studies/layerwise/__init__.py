"""`score`: every measure on every layer."""
