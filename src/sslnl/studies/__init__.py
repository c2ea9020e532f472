"""The experiments, which join sets, encoders and measures."""
