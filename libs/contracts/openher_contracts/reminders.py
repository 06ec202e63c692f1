"""Reminders: what she is to write about at a set time."""

from datetime import timedelta

from pydantic import AwareDatetime

from openher_contracts.base import Contract
from openher_contracts.messages import NoteText

MAX_REMINDERS = 50  # that wait, for one being
FURTHEST = timedelta(days=3653)


class NewReminder(Contract):
    text: NoteText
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
