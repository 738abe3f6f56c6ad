"""The kcache command that the wheel holds."""

import os
import signal
import sys

from ._library import NATIVE


def main() -> None:
    # Python ignores these, which a program under `kcache exec` would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(NATIVE, "bin", "kcache")
    if not os.path.exists(command):
        sys.exit(f"kcache: error: cannot find {command}: install kcache with pip")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
