"""Other people's files in, plain records out."""
