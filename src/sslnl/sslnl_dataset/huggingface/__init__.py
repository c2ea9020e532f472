"""A set as a Hugging Face dataset, and back."""
