"""The base of every contract, and the identity of a being."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import ErrorDetails


class Contract(BaseModel):
    """An immutable message or record, which ignores fields that a newer sender adds.

    A field's alias is its name on the bus, where events and replicas outlive an upgrade.
    """

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def but(self, **changes: Any) -> Self:
        """Return a copy with those fields changed."""
        return self.model_copy(update=changes)


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("not an IANA time zone such as Europe/Lisbon") from None


TimeZone = Annotated[str, Field(max_length=64), AfterValidator(_known_zone)]
UserId = Annotated[str, Field(min_length=1, max_length=256)]


def is_empty(value: object) -> bool:
    """Whether to leave a field out of JSON, for `exclude_if`."""
    return not value


def digest(*parts: str) -> str:
    """Hash parts to a name that is safe in subjects, keys and paths, whatever the parts hold."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


_key = lru_cache(1024)(digest)


class Being(Contract):
    """One persona living with one user. `user` is a digest: no name leaves the gateway."""

    user: str
    persona: str

    @property
    def key(self) -> str:
        return _key(self.persona, self.user)


class Epoch(Contract):
    """Orders a user's requests against their starting over, with no clock.

    The gateway counts `number` up at each start over or erasure. Numbers of different `series`
    cannot be compared, so a count that is lost or erased makes nothing look old.
    """

    series: str
    number: int


def explain(faults: Sequence[ErrorDetails]) -> str:
    """Name each faulty field and its cause, without quoting the input."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in faults[:5]
    ).replace("Value error, ", "")
