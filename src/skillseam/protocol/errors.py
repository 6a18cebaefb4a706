"""One error shape, for tools, skills, models and the command alike."""

from typing import Literal

from skillseam.protocol.shape import Shape

ErrorKind = Literal["auth", "provider", "tool", "skill", "attachment", "config", "conversation"]


class ErrorInfo(Shape):
    kind: ErrorKind
    code: str
    """Stable and machine-readable, such as `file_missing`; docs/errors.md lists ours."""
    message: str
    fix: str = ""
    """The next thing to do, as a command where there is one."""

    def __str__(self) -> str:
        return f"{self.message} Fix: {self.fix}" if self.fix else self.message


class SkillseamError(Exception):
    """A fault with a known cause. Raised inside a tool, it becomes that call's failed result."""

    def __init__(self, kind: ErrorKind, code: str, message: str, fix: str = "", retryable: bool = False) -> None:
        # All arguments go to Exception, so that the error survives pickling out of a worker process.
        super().__init__(kind, code, message, fix, retryable)
        self.error = ErrorInfo(kind=kind, code=code, message=message, fix=fix)
        self.retryable = retryable

    def __str__(self) -> str:
        return str(self.error)
