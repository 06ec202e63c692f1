"""Reminders: what she is to write about at a set time."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract
from openher_contracts.messages import MessageText

MAX_REMINDERS = 50  # that wait, for one being
MAX_REMINDER_CHARACTERS = 500


class NewReminder(Contract):
    text: Annotated[MessageText, Field(max_length=MAX_REMINDER_CHARACTERS)]
    at: AwareDatetime

    @property
    def plain(self) -> str:
        """How it is sent when she cannot word it. This reads the same in any language."""
        return f"⏰ {self.text}"


class Reminder(NewReminder):
    id: str


class Reminders(Contract):
    """Those that are still to be sent, the earliest first."""

    reminders: tuple[Reminder, ...]
