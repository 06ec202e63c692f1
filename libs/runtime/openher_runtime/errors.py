"""Failures that are worth telling a person about."""


class SetupError(Exception):
    """Something must be fixed before the system can run. The message says what, and how."""


class Unavailable(Exception):
    """The bus, or a service behind it, did not answer. Trying again may work."""


class UnreadableState(Unavailable):
    """Stored state is damaged, or from a newer release. It is never replaced by a fresh start."""


class Declined(Exception):
    """A request that cannot be granted. The code and the message are for the user."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
