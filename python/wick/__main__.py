"""The `wick` command: the C program that lies in this package takes the process over."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and a program inherits that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "wick"), ["wick", *sys.argv[1:]])


if __name__ == "__main__":
    main()
