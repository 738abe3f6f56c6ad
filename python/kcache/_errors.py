"""The exceptions that kcache raises."""

from __future__ import annotations


class Error(Exception):
    """The base class of kcache's errors.

    `status` is a kcache_status. `log` is the compiler's log, or "" if there is no log.
    """

    def __init__(self, message: str, status: int = 0, log: str = "") -> None:
        super().__init__(message, status, log)  # Pickling needs all three arguments.
        self.message = message
        self.status = status
        self.log = log

    def __str__(self) -> str:
        return f"{self.message}\n\n{self.log.rstrip()}" if self.log else self.message


class NotFoundError(Error):
    """A file, kernel or variable does not exist, or there is no code for this GPU."""


class NotCachedError(Error):
    """A request missed while compiling was not allowed, or a label has no entry."""


class CompileError(Error):
    """The code does not compile, assemble or link."""


class DriverError(Error):
    """The CUDA driver is missing, or a call to the driver failed."""


BY_STATUS: dict[int, type[Error]] = {
    2: NotFoundError,
    3: NotCachedError,
    4: CompileError,
    6: DriverError,
}
