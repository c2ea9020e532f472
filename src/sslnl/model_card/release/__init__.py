"""Releases to the Hub and Zenodo."""
