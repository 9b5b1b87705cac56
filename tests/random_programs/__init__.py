"""Random programs, which Wick must run as PyTorch does, with a plan and without."""
