"""Wick as a user has it: installed from build/ into a folder outside the checkout."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Shell:
    """Runs commands in `folder`, where the installed Wick is found as if it were the system's."""

    def __init__(self, prefix: Path, folder: Path) -> None:
        self.root, self.prefix, self.folder = ROOT, prefix, folder
        self.libraries = next(prefix.rglob("libwick.a")).parent
        self.environment = os.environ | {
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
            "CMAKE_PREFIX_PATH": str(prefix),
            "PKG_CONFIG_PATH": str(self.libraries / "pkgconfig"),
            "LD_LIBRARY_PATH": str(self.libraries),
            "ROOT": str(ROOT),
        }

    def __call__(self, script: str, status: int = 0) -> str:
        """Returns what the script printed, on both streams."""
        done = subprocess.run(
            [ROOT / "tools/local_mpi.sh", "bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, f"{script}\n{done.stdout}"
        return done.stdout


@pytest.fixture(scope="session")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", folder / "first"], check=True)
    # So every test shows that nothing depends on where it was installed.
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def shell(prefix: Path, tmp_path: Path) -> Shell:
    return Shell(prefix, tmp_path)
