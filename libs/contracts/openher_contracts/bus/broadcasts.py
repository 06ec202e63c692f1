"""Broadcasts: every running replica hears one, at most once, on the subject `all.<kind>`."""

from typing import ClassVar

from openher_contracts.base import Contract


class Broadcast(Contract):
    """Its whole payload is the key of the being that it is about."""

    kind: ClassVar[str]

    key: str


class Redacted(Broadcast):
    """Messages have left her transcript, so each replica must take them out of its own index."""

    kind = "redacted"
