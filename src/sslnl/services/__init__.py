"""Clients for Zenodo, the Hub and WebMAUS, on one HTTP set-up and one retry rule."""
