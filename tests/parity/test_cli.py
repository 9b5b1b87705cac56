"""The `wick` program as its users meet it: arguments, files, messages and exit statuses."""

import json
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy
import pytest
import safetensors.torch
import torch

ACCUMULATOR = Path(__file__).resolve().parents[1] / "fixtures" / "accumulator.pt2"
AWKWARD = 'a"b\\N&amp;<i>\x1b[2J'


def succeed(wick, *words):
    done = wick.command(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fail(wick, status, *words):
    done = wick.command(*words)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def export(wick, module, *args):
    torch.export.save(torch.export.export(module, args), wick.folder / "model.pt2")
    return "model.pt2"


def results(wick, *words):
    succeed(wick, "run", *words, "-o", "out.safetensors")
    return safetensors.torch.load((wick.folder / "out.safetensors").read_bytes())


@pytest.fixture
def batch(wick):
    """Writes rows.npy and picks.npy, the tensors that the accumulator takes."""
    numpy.save(wick.folder / "rows.npy", numpy.array([[1, 2, 3]], dtype=numpy.float32))
    numpy.save(wick.folder / "picks.npy", numpy.array([0]))


@pytest.fixture
def mlp(wick):
    layers = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.ReLU())
    layers.add_module(AWKWARD, torch.nn.Linear(16, 4))
    return export(wick, layers, torch.randn(2, 8))


def test_help_goes_to_standard_output_with_examples(wick):
    assert "wick run model.pt2" in succeed(wick, "--help")
    assert "--expect FILE" in succeed(wick, "run", "--help")
    assert "--expect" not in succeed(wick, "help", "bench")
    assert re.fullmatch(r"wick \d+\.\d+\.\d+\n", succeed(wick, "--version"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Usage"),
        (["rnu"], "Did you mean 'run'"),
        (["run"], "no program"),
        (["run", "m", "--treads", "2"], "Did you mean '--threads'"),
        (["run", "m", "--threads", "0"], "from 1"),
        (["run", "m", "--repeat=2x"], "'2x'"),
        (["run", "m", "--rtol", "nan"], "'nan'"),
        (["run", "m", "-o"], "needs a value"),
        (["run", "m", "--eager=1"], "takes no value"),
        (["run", "m", "--isa", "avx"], "Did you mean 'avx2'"),
        (["run", "m", "--dot"], "not an option of this command"),
        (["inspect", "m", "--plan", "--eager"], "cannot go with"),
    ],
)
def test_a_wrong_call_exits_with_2(wick, words, message):
    assert message in fail(wick, 2, *words)


def test_results_are_printed_by_name(wick):
    assert succeed(wick, "run", ACCUMULATOR).splitlines() == [
        "output_0 (scaled): float32[2, 3] = [1.0, 2.0, 3.0, 1.0, 2.0, 3.0]",
        "output_1 (nothing): None",
        "output_2 (picked): float32[1] = [35.0]",
    ]


@pytest.mark.parametrize(
    "words",
    [
        ["rows.npy", "picks.npy", "step=4"],
        ["--threads=1", "step=step.npy", "batch.picks=picks.npy", "--", "rows.npy"],
        ["batch_rows=a=b.npy", "picks.npy", "step.npy"],
        ["a=b.npy", "rest.npz"],
    ],
)
def test_every_form_of_input_gives_the_same_results(wick, batch, words):
    numpy.save(wick.folder / "step.npy", numpy.int16(4))
    numpy.save(wick.folder / "a=b.npy", numpy.array([[1, 2, 3]], dtype=numpy.float64))
    numpy.savez(wick.folder / "rest.npz", batch_picks=numpy.zeros(1, numpy.uint8), step=4)
    printed = succeed(wick, "run", ACCUMULATOR, *words)
    assert "[1.0, 4.0, 9.0]" in printed and "[24.0]" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rows.npy", "picks.npy"], "input 'step' is missing"),
        (["rows.npy", "picks.npy", "stpe=1"], "Did you mean 'step'"),
        (["rows.npy", "picks.npy", "step=1", "step=2"], "given twice"),
        (["rows.npy", "picks.npy", "step=1.5"], "input 'step': it must be int64"),
        (["rows.npy", "picks.npy", "picks.npy"], "input 'step': it is a number"),
        (["rows.npy", "picks.npy", "step=1", "rows.npy"], "more"),
        (["rows.npy", "absent.npy", "step=1"], "absent.npy"),
    ],
)
def test_bad_inputs_fail_and_leave_no_file(wick, batch, words, message):
    assert message in fail(wick, 1, "run", ACCUMULATOR, *words, "-o", "out.safetensors")
    assert not list(wick.folder.glob("out*"))


def test_an_integer_that_does_not_fit_is_refused(wick):
    model = export(wick, torch.nn.Identity(), torch.zeros(2, dtype=torch.int8))
    numpy.save(wick.folder / "x.npy", numpy.array([127, 128]))
    assert "128 does not fit in int8" in fail(wick, 1, "run", model, "x.npy")


def test_repeats_keep_state_but_not_changes_to_inputs(wick, batch):
    script = wick.write_script("def main(x: Tensor) -> Tensor:\n    return x.mul_(2)")
    for mode in ([], ["--eager"]):
        words = [ACCUMULATOR, "rows.npy", "picks.npy", "step=4", "--repeat", 3, *mode]
        assert results(wick, *words)["output_2"].tolist() == [32]
        doubled = results(wick, *script, "rows.npy", "--repeat", 3, *mode)["output_0"]
        assert doubled.tolist() == [[2, 4, 6]]


def test_expect_passes_within_the_tolerance_and_names_the_worst_element(wick):
    want = results(wick, ACCUMULATOR)
    want["output_0"][1, 1] += 0.25
    safetensors.torch.save_file(want, wick.folder / "want.safetensors")
    words = ["run", ACCUMULATOR, "--expect", "want.safetensors", "-o", "got.npz"]
    assert "output_0: 1 of 6 elements differ; element 4 is 2.0 instead of 2.25" in fail(
        wick, 1, *words
    )
    succeed(wick, *words, "--atol", 0.3)
    assert sorted(numpy.load(wick.folder / "got.npz")) == ["output_0", "output_2"]


def test_weights_come_from_a_state_dict_and_ties_follow(wick):
    def tied():
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
        model[1].weight = model[0].weight
        return model

    x, other = torch.randn(2, 4), tied()
    model = export(wick, tied(), x)
    state = other.state_dict()
    torch.save(state, wick.folder / "whole.pt")
    del state["1.weight"]
    safetensors.torch.save_file(state, wick.folder / "untied.safetensors")
    for file in ("whole.pt", "untied.safetensors"):
        wick.expect([model, "--weights", file], other(x))


def test_a_seed_gives_pytorchs_numbers(wick):
    script = wick.write_script("def main() -> Tensor:\n    return torch.rand([5])")
    torch.manual_seed(11)
    wick.expect([*script, "--seed", "11"], torch.rand(5))


def test_the_entry_of_a_script_defaults_to_main_and_may_have_optional_inputs(wick):
    source = "def twice(n: int) -> int:\n    return 2 * n\ndef {}(n: int = 3) -> int:\n    return n"
    wick.write_script(source.format("main"))
    assert succeed(wick, "run", "script.py") == "output_0: 3\n"
    assert succeed(wick, "run", "script.py", "n=4", "--entry", "twice") == "output_0: 8\n"
    wick.write_script(source.format("other"))
    assert re.search(r"twice\s+other", fail(wick, 1, "run", "script.py"))


def test_inspect_gives_ranges_state_and_counts(wick):
    assert re.search(
        r"batch_rows: float32\[s\d+ in 0\.\.8, 3\]", succeed(wick, "inspect", ACCUMULATOR)
    )
    facts = json.loads(succeed(wick, "inspect", ACCUMULATOR, "--json"))
    assert facts["inputs"][0]["sizes"][0]["max"] == 8
    assert [state["name"] for state in facts["state"]] == ["total", "tail"]
    assert facts["weight_bytes"] == 24
    assert facts["operators"]["aten::mul.Tensor"] == 1
    assert facts["missing"] == []


def test_inspect_lists_every_use_of_every_missing_operator(wick):
    with torch.library._scoped_library("wick_cli", "DEF") as library:
        for name in ("first", "second"):
            library.define(f"{name}(Tensor x) -> Tensor")
            library.impl(name, torch.clone, "CompositeExplicitAutograd")

        class Custom(torch.nn.Module):
            def forward(self, x):
                return torch.ops.wick_cli.second(torch.ops.wick_cli.first(x))

        model = export(wick, torch.nn.Sequential(Custom(), Custom()), torch.ones(2))
    missing = json.loads(succeed(wick, "inspect", model, "--json"))["missing"]
    assert [(use["operator"], use["module"]) for use in missing] == [
        (f"wick_cli::{name}", module) for module in "01" for name in ("first", "second")
    ]
    line = Custom.forward.__code__.co_firstlineno + 1
    assert succeed(wick, "inspect", model).count(f"test_cli.py:{line}") == 4
    assert re.search(r"::first.*::second", fail(wick, 1, "run", model), re.DOTALL)


def test_names_stay_text_in_every_view(wick, mlp):
    plan = json.loads(succeed(wick, "inspect", mlp, "--plan", "--json"))
    assert AWKWARD in [step["module"] for step in plan["steps"]]
    weights = json.loads(succeed(wick, "inspect", mlp, "--json"))["weights"]
    assert f"{AWKWARD}.bias" in [weight["name"] for weight in weights]
    for view in ("--graph", "--plan"):
        assert 'a"b\\N&amp;<i>\\x1b[2J' in succeed(wick, "inspect", mlp, view)
        drawing = succeed(wick, "inspect", mlp, view, "--dot")
        assert 'a\\"b\\\\N&amp;amp;<i> [2J"];' in drawing and " -> " in drawing


@pytest.mark.parametrize("mode", [[], ["--eager"]])
def test_bench_reports_times_and_writes_a_trace(wick, mlp, mode):
    options = ["--runs", 7, "--threads", 2, "--isa", "scalar", "--profile", "trace.json", *mode]
    report = json.loads(succeed(wick, "bench", mlp, "--json", *options))
    assert (report["runs"], report["threads"], report["isa"]) == (7, 2, "scalar")
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert min(report["load_ms"], report["first_run_ms"], report["peak_rss_bytes"]) > 0
    assert AWKWARD in [module["name"] for module in report["modules"]]
    events = json.loads((wick.folder / "trace.json").read_text())["traceEvents"]
    assert len(events) == sum(kernel["calls"] for kernel in report["kernels"]) > 1
    assert "GFLOP/s" in succeed(wick, "bench", mlp, *options)


def test_a_fused_product_counts_for_its_own_module(wick, mlp):
    steps = json.loads(succeed(wick, "inspect", mlp, "--plan", "--json"))["steps"]
    assert [step["module"] for step in steps] == ["0", AWKWARD]


def start(wick, *words, **streams):
    """In the background, with Ctrl-C working even if it does not for the tests."""
    return subprocess.Popen(
        [wick.program, *map(str, words)],
        cwd=wick.folder,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **streams,
    )


def interrupt(process):
    process.send_signal(signal.SIGINT)
    try:
        return process.wait(timeout=10)
    finally:
        process.kill()


def test_long_work_shows_progress_on_a_terminal_only(wick):
    endless = ["run", ACCUMULATOR, "--threads", 1, "--repeat", 10**15]
    screen, terminal = os.openpty()
    piped = start(wick, *endless, stderr=subprocess.PIPE)
    watched = start(wick, *endless, stderr=terminal)
    shown = b""
    while shown.count(b"running") < 3 and select.select([screen], [], [], 30)[0]:
        shown += os.read(screen, 4096)
    assert [interrupt(piped), interrupt(watched)] == [-signal.SIGINT] * 2
    while select.select([screen], [], [], 0.1)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.search(rb"running \d+ of 1000000000000000, [\d.]+ s\r\x1b\[K", shown)
    assert piped.communicate()[1] == b""


def test_ctrl_c_during_a_write_leaves_the_old_file_and_no_other(wick):
    (wick.folder / "big.py").write_text("def main():\n    return torch.ones(10000000)\n")
    output = wick.folder / "out.npy"
    # On a busy machine the write may end before the signal comes.
    for _ in range(50):
        output.write_text("old")
        process = start(wick, "run", "big.py", "-o", output)
        while process.poll() is None and not list(wick.folder.glob(".*.part")):
            time.sleep(0.001)
        status = interrupt(process)
        assert sorted(os.listdir(wick.folder)) == ["big.py", "out.npy"]
        if output.stat().st_size < 40000000:
            break
    assert (status, output.read_bytes()[:10]) == (-signal.SIGINT, b"old")


def test_opcheck_selects_operators_with_their_references(wick):
    listed = succeed(wick, "opcheck", "--list", "softmax", "gelu:t*").splitlines()
    assert [line.split()[0] for line in listed] == [
        "gelu:tanh",
        "refs.gelu:tanh",
        "softmax.int",
        "refs.softmax.int",
    ]


def test_opcheck_runs_the_chosen_checks_and_gives_reasons_for_skips(wick):
    words = ["nonzero", "--checks", "fake planned", "--dtypes", "float32", "--verbose"]
    assert succeed(wick, "opcheck", *words, "--isa", "scalar").splitlines() == [
        "ok nonzero samples float32",
        "skipped nonzero fake float32",
        "  what it does depends on its data",
        "ok nonzero planned float32",
        "1 OpInfo on scalar: 2 checks passed, with 6 trials; 1 skipped; 0 failed",
    ]


def test_opcheck_refuses_what_would_check_nothing(wick):
    assert "did you mean 'sigmoid'" in fail(wick, 1, "opcheck", "exp", "sigmod").lower()
    assert "'plan' is not a check" in fail(wick, 2, "opcheck", "--checks", "plan")
    assert "'float8'" in fail(wick, 2, "opcheck", "--dtypes", "float8")
    assert "none of the dtypes" in fail(wick, 1, "opcheck", "gelu", "--dtypes", "bool")
    assert "not an option of this command" in fail(wick, 2, "opcheck", "--eager")


def test_timeout_stops_a_loop_and_says_where(wick):
    source = "def main(n: int):\n    while n > 0:\n        n = n % 7 + 1\n    return n\n"
    (wick.folder / "spin.py").write_text(source)
    for command in (["run"], ["bench"], ["inspect", "--plan"]):
        message = fail(wick, 1, *command, "spin.py", "n=1", "--timeout", "0.05")
        assert "timed out" in message and re.search("spin.py:[23]", message)
    succeed(wick, "run", "spin.py", "n=0", "--timeout", "60")


def test_timeout_ends_what_cannot_be_stopped_between_kernels(wick):
    os.mkfifo(wick.folder / "silent")
    assert fail(wick, 1, "run", "silent", "--timeout=0.01") == "wick: timed out after 0.01 s\n"


def test_max_memory_refuses_what_needs_more(wick):
    (wick.folder / "big.py").write_text("def main():\n    return torch.rand(1000000).sum()\n")
    assert "a limit of 3145728" in fail(wick, 1, "run", "big.py", "--max-memory", "3M")
    assert "a limit of 1" in fail(wick, 1, "run", "big.py", "--max-memory", "1")
    succeed(wick, "run", "big.py", "--max-memory", "0.01g")
    for wrong in ("0", "M", "3MM", "-1", "1e30"):
        assert "such as 512M" in fail(wick, 2, "run", "big.py", "--max-memory", wrong)


@pytest.mark.parametrize("words", [("run", "-o"), ("bench", "--runs", "1", "--profile")])
def test_a_write_with_no_room_fails_and_leaves_the_old_file_and_no_other(wick, words):
    (wick.folder / "ones.py").write_text("def main():\n    return torch.rand(1000).exp()\n")
    (wick.folder / "out").write_text("old")
    command = ["prlimit", "--fsize=50", wick.program, *words, "out", "ones.py"]
    done = subprocess.run(command, cwd=wick.folder, capture_output=True, text=True)
    assert done.returncode == 1 and "out: cannot write it" in done.stderr
    assert sorted(os.listdir(wick.folder)) == ["ones.py", "out"]
    assert (wick.folder / "out").read_text() == "old"
