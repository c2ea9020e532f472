"""Speech recognition: transcribed sources, their splits, and word error rates."""
