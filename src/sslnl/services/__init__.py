"""Clients for Zenodo and WebMAUS, on one HTTP set-up."""
