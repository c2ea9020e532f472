"""Forced alignment with no model to download: eSpeak NG pronounces, and an HMM learns from the corpus itself."""
