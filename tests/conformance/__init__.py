"""PyTorch's own database of operators, op_db, run against Wick. See docs/operators.md."""
