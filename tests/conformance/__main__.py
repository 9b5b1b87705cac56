"""Runs op_db against Wick, and compares the failures with those that are known."""

import argparse
import re
import sys
from collections import defaultdict
from fnmatch import fnmatchcase

from conformance import page
from conformance.checks import Failure
from conformance.database import Case, all_cases
from conformance.isolation import check_all
from conformance.known import KnownFailures


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make conformance ARGS=", description=__doc__)
    parser.add_argument("entries", nargs="*", help="names or patterns, such as 'fft.*'")
    parser.add_argument(
        "--dtypes", nargs="+", help="such as float32; also `errors` and `grad_float64`"
    )
    parser.add_argument("--failing", action="store_true", help="only the known failures")
    parser.add_argument("--verbose", action="store_true", help="show known failures too")
    parser.add_argument("--update", action="store_true", help="rewrite the known failures")
    return parser.parse_args()


def choose(options: argparse.Namespace, known: KnownFailures) -> list[Case]:
    return [
        case
        for case in all_cases()
        if any(fnmatchcase(case.entry, pattern) for pattern in options.entries or "*")
        and case.dtype in (options.dtypes or [case.dtype])
        and (case in known or not options.failing)
    ]


def cause_of(failure: Failure) -> str:
    """Its reason, without the particulars of the sample."""
    if "values wrong" in failure.reason:
        return "wrong values"
    if failure.reason.startswith("result"):
        return "wrong dtype or sizes"
    return re.sub(r"^\w+Error: ((\w+::[\w.]+): )*(?=\w+::[\w.]+: )|^\w+Error: ", "", failure.reason)


def print_by_cause(failures: dict[Case, Failure]) -> None:
    groups: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case, failure in failures.items():
        groups[re.sub(r"^\w+::[\w.]+: ", "", cause_of(failure))][case.entry].append(case)
    for cause, entries in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"\n== {cause}")
        for entry, cases in entries.items():
            first = next((case for case in cases if case.dtype == "float32"), cases[0])
            print(f"{entry} [{' '.join(case.dtype for case in cases)}]")
            print(f"    {first.dtype}: {failures[first].reason}\n    {failures[first].detail}")


def main() -> None:
    options, known = parse_options(), KnownFailures.read()
    cases = choose(options, known)
    if not cases:
        sys.exit("No case matches.")
    failures = {}
    for done, (case, failure) in enumerate(check_all(cases), 1):
        if failure:
            failures[case] = failure
        if sys.stderr.isatty():
            print(f"\r\033[K{done}/{len(cases)} {case.entry}", end="\r", file=sys.stderr)

    new = {case: failure for case, failure in failures.items() if not known.covers(case)}
    mended = [case for case in cases if known.covers(case) and case not in failures]
    old = {case: failure for case, failure in failures.items() if case in known}
    print_by_cause(new | old if options.verbose else new)
    for case in mended:
        print(f"{case.entry} [{case.dtype}] passes, but is listed as a known failure")
    print(f"\n{len(cases) - len(failures)} of {len(cases)} cases pass.", end=" ")
    print(f"{len(new)} fail unexpectedly, and {len(mended)} pass unexpectedly.")

    if options.update:
        for case in mended:
            known.pop(case, None)
        known.update({case: cause_of(failure) for case, failure in new.items()})
        known.write()
    elif new or mended:
        sys.exit(1)
    if options.update or len(cases) == len(all_cases()):
        page.publish(known)


if __name__ == "__main__":
    main()
