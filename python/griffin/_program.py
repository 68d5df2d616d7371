"""The `griffin` command, which hands the process over to the program in this folder."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(Path(__file__).with_name("griffin"))
    os.execv(program, [program, *sys.argv[1:]])
