"""Tries random programs until the time is up, and prints each that Wick gets wrong, shrunk."""

import argparse
import itertools
import sys
import time
import warnings

import torch

from random_programs import compare
from random_programs.generate import generate

CHECKS = {"script": compare.as_script, "gradient": compare.as_gradient, "export": compare.as_export}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    parser.add_argument("--seconds", type=float, default=120, help="of CPU time, for each check")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)
    failed = False
    for name in options.checks:
        counts = {"agreed": 0, "differed": 0, "undefined": 0}
        deadline = time.process_time() + options.seconds
        for seed in itertools.count(options.first_seed):
            try:
                found = compare.report(generate(seed, for_export=name == "export"), CHECKS[name])
                counts["differed" if found else "agreed"] += 1
                print(found, end="\n" if found else "", flush=True)
            except compare.Undefined:
                counts["undefined"] += 1
            if time.process_time() > deadline:
                break
        print(f"{name}, seeds {options.first_seed} to {seed}: {counts}", flush=True)
        failed |= counts["differed"] > 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
