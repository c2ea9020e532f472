"""A loaded model and spans of audio -> pooled vectors per layer; word vectors."""
