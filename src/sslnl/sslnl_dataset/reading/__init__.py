"""Reading and checking a set's tables and audio."""
