"""`wick --shard` as a job of several processes, and PyTorch's functional collectives."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy
import pytest
import safetensors.torch
import torch
from digits import untrained

ROOT = Path(__file__).resolve().parents[2]
LOCAL_MPI = ROOT / "tools" / "local_mpi.sh"
DIGITS = ROOT / "examples" / "digits" / "digits.pt2"
PICK = """
def main(x: Tensor, index: Tensor, size: int) -> Tensor:
    print("once")
    total = torch.ops.wick.all_reduce(x, "sum", "0")
    picked = total.index_select(0, index) + torch.full([size], 1.0).cumsum(0)[-1]
    return torch.ops.wick.all_reduce(picked, "sum", "0")
"""


def start(wick, *ranks):
    """Each rank has words of its own."""
    command = [LOCAL_MPI, "mpirun", "--bind-to", "none"]
    for words in ranks:
        command += ["-n", "1", wick.program, *map(str, words), "--shard", ":"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command[:-1], cwd=wick.folder, text=True, **pipes)


def finish(job):
    """A job that hangs fails the test."""
    try:
        out, err = job.communicate(timeout=60)
    finally:
        job.terminate()
    return job.returncode, out, err


def succeed(wick, *ranks):
    status, out, err = finish(start(wick, *ranks))
    assert status == 0, err
    return out


@pytest.fixture
def pick(wick):
    numpy.save(wick.folder / "x.npy", numpy.array([1, 2, 3], dtype=numpy.float32))
    for name, index in (("good", [2]), ("far", [7]), ("two", [0, 1])):
        numpy.save(wick.folder / f"{name}.npy", numpy.array(index))
    return ["run", *wick.write_script(PICK), "x.npy"]


def test_only_the_first_rank_prints_and_writes(wick, pick):
    words = [*pick, "good.npy", "size=1"]
    assert succeed(wick, *[words] * 3) == "once\noutput_0: float32[1] = [30.0]\n"
    succeed(wick, [*words, "-o", "first.npy"], [*words, "-o", "second.npy"])
    assert numpy.load(wick.folder / "first.npy") == [14]
    assert not (wick.folder / "second.npy").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.npy", "size=1"], "rank 1 failed: missing.npy: cannot open it"),
        (["x.npy", "size=1"], "rank 1 failed: aten::index_select"),
        (["far.npy", "size=1"], "rank 1 failed: aten::index_select"),
        (["good.npy", "size=100000000", "--max-memory", "64M"], "memory"),
        (["two.npy", "size=1"], "rank 1 at all_reduce sum of 2 float32"),
    ],
)
def test_a_failure_on_one_rank_ends_the_job_with_its_cause(wick, pick, words, cause):
    good = [*pick, "good.npy", "size=1", "-o", "out.npy"]
    status, _, err = finish(start(wick, good, [*pick, *words], good))
    assert status == 1 and cause in err and err.count("wick: ") == 1, err
    assert not (wick.folder / "out.npy").exists()


def test_a_failure_to_write_ends_the_job(wick):
    status, _, err = finish(start(wick, *[["run", DIGITS, "-o", "nowhere/out.npy"]] * 2))
    assert status == 1 and "nowhere/out.npy: cannot create it" in err


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_killed_rank_ends_the_job(wick, pick):
    job = start(wick, *[[*pick, "good.npy", "size=1", "--repeat", 10**12]] * 3)
    try:
        assert job.stdout.readline() == "once\n"
        ranks = Path(f"/proc/{job.pid}/task").glob("*/children")
        ranks = [int(pid) for children in ranks for pid in children.read_text().split()]
        assert len(ranks) == 3
        os.kill(ranks[-1], signal.SIGKILL)
    finally:
        status, out, err = finish(job)
    assert status == 128 + signal.SIGKILL and "signal 9 (Killed)" in out + err
    deadline = time.monotonic() + 10
    while any(map(is_running, ranks)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_ranks_share_their_cores_and_time_the_same_runs(wick):
    cores = json.loads(wick.command("bench", DIGITS, "--runs", 1, "--json").stdout)["threads"]
    words = ["bench", DIGITS, "--json", "--profile", "trace.json"]
    answer = json.loads(succeed(wick, words, words))
    assert (answer["ranks"], answer["threads"]) == (2, max(1, cores // 2))
    assert json.loads((wick.folder / "trace.json").read_text())["traceEvents"]


def test_without_a_launcher_there_is_one_rank(wick):
    command = [LOCAL_MPI, wick.program, "run", DIGITS, "--shard"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout.startswith("output_0: float32[1, 10]"), done.stderr


def test_the_program_needs_mpi_only_to_shard(wick):
    needed = subprocess.run(["readelf", "-d", wick.program], capture_output=True, text=True).stdout
    assert "libc.so" in needed and "mpi" not in needed and "wick_dist" not in needed
    wick.program = Path(shutil.copy(wick.program, wick.folder))
    (wick.folder / "libwick_dist.so.0").write_text("It cannot be loaded, as if MPI were missing.")
    assert wick.command("run", DIGITS).returncode == 0
    done = wick.command("run", DIGITS, "--shard")
    assert done.returncode == 1 and "--shard needs libwick_dist and MPI" in done.stderr


class Collectives(torch.nn.Module):
    def __init__(self, ranks):
        super().__init__()
        self.ranks = ranks

    def forward(self, x):
        c10d, n = torch.ops._c10d_functional, self.ranks
        results = [
            c10d.all_reduce(x, "avg", "0"),
            c10d.all_reduce_(x * 2, "sum", "0"),
            c10d.all_gather_into_tensor(x, n, "0"),
            c10d.reduce_scatter_tensor(x, "sum", n, "0"),
            c10d.all_to_all_single(x, [2] * n, [2] * n, "0"),
            c10d.broadcast(x, n - 1, "0"),
            *c10d.all_reduce_coalesced([x, x[0]], "sum", "0"),
            *c10d.all_gather_into_tensor_coalesced([x.t()], n, "0"),
            *c10d.reduce_scatter_tensor_coalesced([x], "avg", n, "0"),
        ]
        return [c10d.wait_tensor(result).sin() for result in results]


def collectives_alone(xs, rank):
    total, own = sum(xs), slice(2 * rank, 2 * rank + 2)
    results = [total / len(xs), total * 2, torch.cat(xs), total[own]]
    results += [torch.cat([x[own] for x in xs]), xs[-1], total, total[0]]
    results += [torch.cat([x.t() for x in xs]), total[own] / len(xs)]
    return [result.sin() for result in results]


def test_an_exported_program_runs_its_collectives_and_their_gradients(wick):
    xs = [torch.randn(6, 4, requires_grad=True) for _ in range(3)]
    program = torch.export.export(Collectives(3), (xs[0].detach(),))
    torch.export.save(program, wick.folder / "model.pt2")
    for rank, x in enumerate(xs):
        numpy.save(wick.folder / f"{rank}.npy", x.detach().numpy())

    def results(command, *more):
        succeed(wick, *[[command, "model.pt2", f"{r}.npy", "-o", "out", *more] for r in range(3)])
        return safetensors.torch.load((wick.folder / "out").read_bytes())

    want = {f"output_{k}": result for k, result in enumerate(collectives_alone(xs, 0))}
    torch.testing.assert_close(results("run"), want)
    torch.testing.assert_close(results("run", "--eager"), want)
    sum(result.sum() for rank in range(3) for result in collectives_alone(xs, rank)).backward()
    torch.testing.assert_close(results("grad"), {"grad_x": xs[0].grad})

    status, _, err = finish(start(wick, *[["run", "model.pt2"]] * 2))
    assert status == 1 and "exported for 3 ranks, but the group '0' has 2" in err
    status, _, err = finish(start(wick, ["run", "model.pt2", "--shard-plan", "plan.txt"]))
    assert status == 1 and "calls collectives itself" in err
    assert "no process group is named '0'" in wick.command("run", "model.pt2").stderr


def test_a_host_trains_on_its_own_communicator_and_resumes_on_fewer_ranks(wick):
    untrained.export(wick.folder / "untrained.pt2")

    def losses(ranks, *folders):
        command = [LOCAL_MPI, "mpirun", "-n", str(ranks), wick.example("train_on_ranks")]
        command += ["untrained.pt2", *folders]
        done = subprocess.run(command, cwd=wick.folder, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return [float(line.split()[-1]) for line in done.stdout.splitlines() if "rank 1" in line]

    first, second = losses(3, "first"), losses(2, "second", "first")
    assert max(first[-1], second[0]) < first[0] / 4
    files = (wick.folder / "first").glob("*.safetensors")
    state = [safetensors.torch.load(file.read_bytes()) for file in sorted(files)]
    assert len(state) == 2 and state[0]["optimizer.step"] == 100


class Layers(torch.nn.Sequential):
    def __init__(self, reduces):
        super().__init__(torch.nn.Linear(8, 64), torch.nn.ReLU(), torch.nn.Linear(64, 8))
        self.reduces = reduces

    def forward(self, x):
        y = super().forward(x)
        return torch.ops._c10d_functional.all_reduce(y, "sum", "0") if self.reduces else y


@pytest.mark.parametrize("reduces", [False, True])
def test_ranks_may_have_different_weights_only_if_the_program_communicates(wick, reduces):
    x, models = torch.randn(2, 8), [Layers(reduces), Layers(reduces)]
    for rank, model in enumerate(models):
        torch.export.save(torch.export.export(model, (x,)), wick.folder / f"{rank}.pt2")
    status, _, err = finish(start(wick, *[["run", f"{r}.pt2", "-o", "y.npy"] for r in range(2)]))
    if not reduces:
        assert status == 1 and "the ranks disagree about the weights in their archives" in err
        return
    want = sum(torch.nn.Sequential(*model)(x) for model in models)
    torch.testing.assert_close(torch.from_numpy(numpy.load(wick.folder / "y.npy")), want)
