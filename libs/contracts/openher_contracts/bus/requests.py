"""Requests: what one service asks of another, on the subject `ask.<kind>`."""

from typing import ClassVar, Generic, TypeVar

from openher_contracts.base import Being, Contract

Answer = TypeVar("Answer", bound=Contract)


class Request(Contract, Generic[Answer]):
    """One replica of a service answers it within `seconds`, or it fails. It is never stored.

    `kind` starts with that service's name, or with `{service}` if several services answer it.
    """

    kind: ClassVar[str]
    answer: ClassVar[type[Contract]]
    seconds: ClassVar[float] = 5

    being: Being


class Query(Request[Answer]):
    """A request that changes nothing."""


class Command(Request[Answer]):
    """A request that changes state."""


class Done(Contract):
    """The answer to a command that has nothing to report."""
