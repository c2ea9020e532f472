"""A fairseq checkpoint -> a transformers model, and the check that they agree."""
