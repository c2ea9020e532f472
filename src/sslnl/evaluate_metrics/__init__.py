"""The measures and their intervals, on arrays. Nothing here knows of audio, models or files."""
