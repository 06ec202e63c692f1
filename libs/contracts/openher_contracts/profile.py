"""A user's own settings."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, model_validator

from openher_contracts.base import Contract, TimeZone, is_empty
from openher_contracts.notices import Language

ClockTime = Annotated[str, Field(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")]
_Trimmed = AfterValidator(lambda text: text.strip() or None)


class QuietHours(Contract):
    """In the user's time zone. They may span midnight."""

    start: ClockTime
    end: ClockTime

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.start == self.end:
            raise ValueError("start and end are the same; for no quiet hours, send null")
        return self


class Profile(Contract):
    model_config = ConfigDict(extra="forbid")  # a misspelt setting must not pass as saved

    # These are left out of JSON while they are unset, since a released client refuses them.
    name: Annotated[str, Field(max_length=80), _Trimmed] | None = Field(None, exclude_if=is_empty)
    about: Annotated[str, Field(max_length=1000), _Trimmed] | None = Field(
        None, exclude_if=is_empty
    )
    # Of notices. With none, it is the one that they write.
    language: Language | None = Field(None, exclude_if=is_empty)

    timezone: TimeZone | None = None
    adult: StrictBool | None = None  # their own declaration. Only the operator can undo a false.
    outreach: StrictBool = False
    quiet_hours: QuietHours | None = QuietHours(start="22:00", end="08:00")

    def sent(self) -> dict[str, Any]:
        """The fields that were given, as opposed to defaulted."""
        return {name: getattr(self, name) for name in self.model_fields_set}

    @property
    def may_write_first(self) -> bool:
        """While their zone is unknown, any hour might be their night."""
        return self.outreach and (self.timezone is not None or self.quiet_hours is None)
