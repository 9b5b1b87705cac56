"""known_failures.txt, whose lines are `ENTRY | DTYPE... | REASON`. The entry `*` is every one."""

from collections import defaultdict
from pathlib import Path

from conformance.database import Case

PATH = Path(__file__).with_name("known_failures.txt")
HEADER = """\
# The cases of op_db that fail: an entry, its dtypes or `errors`, and the reason. One that starts to
# pass fails the run. `make conformance ARGS=--update` takes it out, and adds each new failure with
# its message as the reason.
"""


class KnownFailures(dict[Case, str]):
    @classmethod
    def read(cls) -> "KnownFailures":
        known = cls()
        for line in PATH.read_text().splitlines():
            if line and not line.startswith("#"):
                entry, dtypes, reason = (part.strip() for part in line.split("|", 2))
                known.update({Case(entry, dtype): reason for dtype in dtypes.split()})
        return known

    def covers(self, case: Case) -> bool:
        return case in self or Case("*", case.dtype) in self

    def rows(self) -> list[tuple[str, str, str]]:
        dtypes = defaultdict(list)
        for case, reason in sorted(self.items()):
            dtypes[case.entry, reason].append(case.dtype)
        return [(entry, " ".join(names), reason) for (entry, reason), names in dtypes.items()]

    def write(self) -> None:
        PATH.write_text(HEADER + "".join(" | ".join(row) + "\n" for row in self.rows()))
