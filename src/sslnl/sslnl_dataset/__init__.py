"""The evaluation set: reading and checking it, its phones and contrasts, and the demo."""
