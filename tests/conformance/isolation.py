"""Checks cases in a child process, which is replaced if a case crashes or hangs it."""

import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from conformance import checks, gradients
from conformance.checks import Failure, first_line
from conformance.database import GRADIENTS, Case

CPU_SECONDS = 60
Check = Callable[[Case], Failure | None]


def check(case: Case) -> Failure | None:
    return gradients.check(case) if case.dtype in GRADIENTS else checks.check(case)


def work(cases: Sequence[Case], check: Check, pipe: Any) -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for case in cases:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            failure = check(case)
        except Exception as error:
            failure = Failure(f"the check itself failed with {first_line(error)}")
        pipe.send(failure)


def check_all(cases: Sequence[Case], check: Check = check) -> Iterator[tuple[Case, Failure | None]]:
    # Forking spares each child the import of op_db.
    context = multiprocessing.get_context("fork")
    done = 0
    while done < len(cases):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=work, args=(cases[done:], check, sender), daemon=True)
        child.start()
        sender.close()
        try:
            while done < len(cases):
                yield cases[done], receiver.recv()
                done += 1
        except EOFError:
            child.join()
            code = child.exitcode or 0
            ending = signal.Signals(-code).name if code < 0 else f"exit status {code}"
            yield cases[done], Failure("it hangs" if ending == "SIGPROF" else f"a crash: {ending}")
            done += 1
        child.join()
