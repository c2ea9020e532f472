"""Transcripts to word and phone times."""
