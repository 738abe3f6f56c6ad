"""Runs the native kcache command that is packaged in the wheel."""

import os
import signal
import sys

from ._library import NATIVE


def main() -> None:
    # Python ignores these signals. A program under `kcache exec` must not inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(NATIVE, "bin", "kcache")
    if not os.path.exists(command):
        sys.exit(f"kcache: error: cannot find {command}: install kcache with pip")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
