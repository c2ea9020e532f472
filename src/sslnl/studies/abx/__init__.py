"""`abx`: ZeroSpeech's ABX error rate on each layer's frames."""
