"""Why a user's request failed. Each channel shows it in its own way."""

from collections.abc import Sequence

import structlog
from pydantic_core import ErrorDetails

from openher_contracts.base import explain
from openher_contracts.frames import Error
from openher_contracts.notices import Notice
from openher_runtime.errors import Unavailable

_FAULTS_WITH_OWN_CODE = ("message_too_long", "empty_message")

log = structlog.get_logger()


class Problem(Exception):
    """`frame` holds the code and the message for the user, and whether to try again."""

    def __init__(self, code: str, message: str, *, retryable: bool = False) -> None:
        self.frame = Error(code=code, message=message, retryable=retryable)

    @classmethod
    def invalid(cls, faults: Sequence[ErrorDetails]) -> "Problem":
        """Describe input that failed validation."""
        kind = faults[0]["type"]
        code = kind if kind in _FAULTS_WITH_OWN_CODE else "invalid"
        return cls(code, explain(faults))

    @classmethod
    def of(cls, error: "Problem | Unavailable") -> "Problem":
        """Return a problem as it is. Log an outage, and describe it for the user."""
        if isinstance(error, Problem):
            return error
        log.warning("request failed", exc_info=error)
        return cls("unavailable", f"Try again shortly: {error}.", retryable=True)

    def with_notices(self, notices: Sequence[Notice]) -> "Problem":
        """Return a copy whose message starts with those notices that it does not yet hold."""
        missing = [each.text for each in notices if each.text not in self.frame.message]
        message = " ".join([*missing, self.frame.message]).strip()
        return Problem(self.frame.code, message, retryable=self.frame.retryable)
