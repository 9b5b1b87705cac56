"""tools/check_layers.py accepts what the layers allow, and names what they do not."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).resolve().parents[2] / "tools" / "check_layers.py"


def check(root, name, text):
    headers = {"src/base/error.h": "", "src/plan/plan.h": "", "include/wick/wick.h": ""}
    for path, content in (headers | {name: text}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)
    done = subprocess.run([sys.executable, CHECKER, root], capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "name, text",
    [
        ("src/plan/run.c", '#include "base/error.h"\n#include "plan/plan.h"\n#include <math.h>'),
        ("examples/run.c", "#include <wick/wick.h>"),
    ],
)
def test_earlier_layers_and_the_public_api_are_allowed(tmp_path, name, text):
    assert check(tmp_path, name, text) == (0, "")


@pytest.mark.parametrize(
    "name, text, words",
    [
        ("src/base/a.c", '\n#include "plan/plan.h"', "src/base/a.c:2: src/base/ may not include"),
        ("src/base/deep/a.inc", '# include "../../plan/plan.h"', "may not include src/plan/"),
        ("examples/run.c", "#include <base/error.h>", "examples/ may not include src/base/"),
        ("include/wick/a.h", '#include "base/error.h"', "include/ may not include src/base/"),
        ("src/misc/a.c", "", "src/misc is not one of the layers"),
    ],
)
def test_anything_else_is_refused(tmp_path, name, text, words):
    status, message = check(tmp_path, name, text)
    assert status == 1 and words in message
