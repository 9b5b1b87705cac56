"""Runs the code samples of each page that has the line MARK, below.

A page's samples run in order, in one empty folder, against the installed Wick. What follows a
block's opening fence decides what is done with it:

    python           runs, with the names that the page's earlier blocks defined
    sh               runs, and every command must succeed
    c                is compiled and run
    ANY file=NAME    is saved as NAME, for later blocks
    text output      must be part of what the block before it printed; `...` stands for anything
    ANY untested     is skipped, as other languages are
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MARK = "<!-- The tests run this page's samples. -->"
PAGES = [page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")] if MARK in page.read_text()]
BLOCK = re.compile(r"^```(\w*) *(.*)\n((?s:.*?))^```$", re.MULTILINE)
COMPILE = "cc -std=c99 -Wall -Wextra -Werror sample.c $(pkg-config --cflags --libs wick) -o sample"


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_samples_work(shell, page, monkeypatch, capsys):
    monkeypatch.chdir(shell.folder)
    text, names, printed = page.read_text(), {"__name__": "__main__"}, None
    for block in BLOCK.finditer(text):
        language, remark, code = block.groups()
        if remark.startswith("file="):
            Path(remark.removeprefix("file=")).write_text(code)
        elif remark == "output":
            assert re.search(".*".join(map(re.escape, code.split("..."))), printed, re.DOTALL)
        elif remark:
            assert remark == "untested"
        elif language == "python":
            # Blank lines make tracebacks give the page's own line numbers.
            exec(compile("\n" * text.count("\n", 0, block.start(3)) + code, page, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = shell(code)
        elif language == "c":
            Path("sample.c").write_text(code)
            printed = shell(f"{COMPILE}; ./sample")
    assert printed is not None, "the page has no sample to run"
