"""Results: their records, files, merging and comparisons."""
