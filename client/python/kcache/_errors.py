"""The exceptions."""

from __future__ import annotations


class Error(Exception):
    """Any failure. `status` is a kcache_status, and `log` is the compiler's log, or ""."""

    def __init__(self, message: str, status: int = 0, log: str = "") -> None:
        super().__init__(message, status, log)  # All three, so that it can be pickled.
        self.message = message
        self.status = status
        self.log = log

    def __str__(self) -> str:
        return f"{self.message}\n\n{self.log.rstrip()}" if self.log else self.message


class NotFoundError(Error):
    """No such file, kernel or variable, or no code for this GPU."""


class NotCachedError(Error):
    """A miss where compiling is not allowed, or a label with no entry."""


class CompileError(Error):
    """The code does not compile, assemble or link."""


class DriverError(Error):
    """The CUDA driver is missing, or refused."""


BY_STATUS: dict[int, type[Error]] = {
    2: NotFoundError,
    3: NotCachedError,
    4: CompileError,
    6: DriverError,
}
