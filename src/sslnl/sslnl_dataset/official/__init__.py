"""The official SSL-NL set."""
