"""Nothing public is removed or changed, and nothing becomes public by accident."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

pytestmark = pytest.mark.skipif(
    not (ROOT / "build" / "libwick_dist.so").exists(), reason="the record includes libwick_dist"
)


def compare(records, *options):
    command = [sys.executable, ROOT / "tools" / "api_record.py", "--records", records, *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_public_surface_is_the_recorded_one():
    done = compare(ROOT / "api")
    assert done.returncode == 0, f"{done.stdout}{done.stderr}See docs/development.md"


def test_a_change_fails_and_no_update_hides_it(tmp_path):
    records = Path(shutil.copytree(ROOT / "api", tmp_path / "api"))
    edits = {
        "c.txt": ("wk_array.rank: int at 12", "wk_array.rank: int at 8"),
        "python.txt": ("wick.load(eager = False)", "wick.load(eager = True)"),
        "commands.txt": ("wick run --eager", "wick run --lazy"),
    }
    for name, (now, before) in edits.items():
        (records / name).write_text((records / name).read_text().replace(now, before))
    done = compare(records, "--update")
    assert done.returncode == 1 and len(done.stdout.splitlines()) == len(edits)
    for name, (now, before) in edits.items():
        assert before in done.stdout
        assert before in (records / name).read_text() and now in (records / name).read_text()
