"""These tests download models from Hugging Face. They share the parity tests' fixtures."""

from parity.conftest import seeded, wick  # noqa: F401
