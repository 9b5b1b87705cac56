"""The fixtures of the parity tests. See harness.py."""

import os
from pathlib import Path

import pytest
import torch

pytest.register_assert_rewrite("harness")

from harness import Wick  # noqa: E402

DEFAULT_PROGRAM = Path(__file__).resolve().parents[2] / "build" / "wick"


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def wick(tmp_path: Path) -> Wick:
    """build/wick, or the program that $WICK names, with a scratch folder for this test."""
    program = Path(os.environ.get("WICK", DEFAULT_PROGRAM)).resolve()
    if not program.is_file():
        pytest.fail(f"{program} is missing: run `make`, or set WICK", pytrace=False)
    return Wick(program, tmp_path)
