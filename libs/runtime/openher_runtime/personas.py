"""The port through which services read personas, wherever those are kept."""

from typing import NamedTuple, Protocol

from openher_contracts.base import Being
from openher_contracts.persona import Persona


class Portrait(NamedTuple):
    content_type: str
    data: bytes


class UnknownPersona(LookupError):
    """There is no such persona for this user, perhaps because her file is broken."""


class PersonaCatalog(Protocol):
    """Each call names a user, since users need not all have the same personas."""

    async def get(self, being: Being) -> Persona:
        """Return a being's persona, or raise `UnknownPersona`."""

    async def all(self, user: str) -> dict[str, Persona]:
        """Return the personas that a user may talk to, by id."""

    async def portrait(self, being: Being) -> Portrait | None:
        """Return the persona's picture, if she has one."""
