"""Reads a SillyTavern chat file: a line of metadata, then a line of JSON for each message.

One odd line never refuses a chat. Whatever is left out or changed is reported with its lines.
"""

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import BaseModel, TypeAdapter, ValidationError

from openher_contracts.base import digest
from openher_contracts.memories import ImportNote, PastMessage
from openher_contracts.messages import MAX_MESSAGE_CHARACTERS, MessageText
from openher_gateway.problems import Problem
from openher_gateway.sillytavern.dates import in_order, read_date
from openher_language.dates import zone_named
from openher_models.chat.thinking import without_thinking

_MAX_LINES = 200_000
_MAX_CHARACTERS = 12_000_000  # with names filled in
_LINES_LISTED = 20
_METADATA = {"user_name", "character_name", "chat_metadata"}
_THE_APP = ("SillyTavern System", "System")
_SPOKEN_TYPES = (None, "", "narrator", "assistant_message")  # any other `extra.type` is a notice
_ATTACHMENTS = ("image", "video", "file", "media", "files")
_NAME_MACRO = re.compile(r"(\{\{user\}\}|<user>)|\{\{char\}\}|<bot>|<char>", re.IGNORECASE)
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_TEXT = TypeAdapter[str](MessageText)


class Chat(NamedTuple):
    messages: list[PastMessage]
    left_out: tuple[ImportNote, ...]
    changed: tuple[ImportNote, ...]


class _Row(BaseModel):
    """A line of the file, with SillyTavern's names for its fields."""

    number: int
    mes: Any  # the text
    is_user: bool | None = None
    is_system: bool | None = None  # hidden from the prompt, as by /hide, or the app's own notice
    name: Any = None
    send_date: Any = None
    extra: Any = None

    @property
    def speaker(self) -> str:
        return _name(self.name)

    @property
    def is_narration(self) -> bool:
        return bool(self.extra_field("type") == "narrator")

    @property
    def is_notice(self) -> bool:
        if not self.is_system or self.is_user or self.is_narration:
            return False
        marked = self.extra_field("type") not in _SPOKEN_TYPES or self.extra_field("isSmallSys")
        return bool(marked) or self.speaker in _THE_APP or self.is_user is None

    def extra_field(self, name: str) -> Any:
        return self.extra.get(name) if isinstance(self.extra, dict) else None


@dataclass(frozen=True, slots=True)
class _Names:
    user: str
    being: str


class _Notes:
    """The lines to which each thing happened."""

    def __init__(self) -> None:
        self._lines = defaultdict[str, list[int]](list)

    def add(self, line: int, reason: str) -> None:
        self._lines[reason].append(line)

    def all(self) -> tuple[ImportNote, ...]:
        return tuple(
            ImportNote(reason=reason, count=len(lines), lines=lines[:_LINES_LISTED])
            for reason, lines in self._lines.items()
        )


def read_chat(data: bytes, timezone: str | None, *, her_name: str, now: datetime) -> Chat:
    """Read a chat. Ids come from the content, so one that has grown can be imported again."""
    left_out = _Notes()
    changed = _Notes()
    metadata, rows = _rows(data, left_out)
    names = _names(metadata, rows, her_name)
    spoken = _spoken(rows, names, left_out, changed)
    if not spoken:
        causes = "".join(f" Line {each.lines[0]}: {each.reason}." for each in left_out.all())
        raise Problem("invalid", f"The file holds no messages.{causes} Export the chat as JSONL.")
    ids = _ids(rows)
    dates = _dates([row for row, _ in spoken], zone_named(timezone), now, changed)
    messages = [
        PastMessage(
            id=f"{ids[row.number]}.{index}" if index else ids[row.number],
            role="user" if row.is_user else "being",
            text=part,
            at=at,
            name=row.speaker,
        )
        for (row, parts), at in zip(spoken, dates, strict=True)
        for index, part in enumerate(parts)
    ]
    return Chat(messages, left_out.all(), changed.all())


def _rows(data: bytes, left_out: _Notes) -> tuple[dict[str, Any], list[_Row]]:
    """Return the metadata, and the lines in which someone speaks."""
    metadata: dict[str, Any] = {}
    rows = []
    for number, line in enumerate(_lines(data), 1):
        try:
            fields = json.loads(line) if line.strip() else {}
            if isinstance(fields, dict) and "mes" not in fields and fields.keys() & _METADATA:
                metadata = fields
            elif fields != {}:
                rows.append(_row(fields, number))
        except (json.JSONDecodeError, RecursionError):
            left_out.add(number, "it is not a line of JSON")
        except _NoMessage as cause:
            left_out.add(number, str(cause))
        except ValueError:
            left_out.add(number, "it is not a message in SillyTavern's form")
    return metadata, rows


def _lines(data: bytes) -> list[str]:
    try:
        file = io.StringIO(data.decode("utf-8-sig"), newline=None)
    except UnicodeDecodeError:
        raise Problem("invalid", "The file is not UTF-8 text. Save it again as UTF-8.") from None
    lines = list(islice(file, _MAX_LINES + 1))
    if len(lines) > _MAX_LINES:
        raise Problem("too_large", f"The file has over {_MAX_LINES:,} lines. Import it in parts.")
    return lines


class _NoMessage(Exception):
    """Why a line is left out."""


def _row(fields: Any, number: int) -> _Row:
    if isinstance(fields, dict):
        fields = fields | {"number": number}
    row = _Row.model_validate(fields)
    if row.is_notice:
        raise _NoMessage("it is a notice of SillyTavern's own")
    if not isinstance(row.mes, str | None):
        raise _NoMessage("its mes is not text")
    if row.is_user is None:
        raise _NoMessage("it has no is_user to say who wrote it")
    return row


def _ids(rows: Sequence[_Row]) -> dict[int, str]:
    """Return each line's id. Among equal lines the hidden count last, so hiding changes no id."""
    seen = Counter[str]()
    ids = {}
    for row in sorted(rows, key=lambda row: bool(row.is_system)):
        key = digest(ascii([row.is_user, row.send_date, row.mes]))
        seen[key] += 1
        ids[row.number] = f"st-{key}-{seen[key]}"
    return ids


def _names(metadata: dict[str, Any], rows: Sequence[_Row], her_name: str) -> _Names:
    """Find the names of the user and of her.

    In a group she is the speaker of her name, else the chat's character, else the chattiest.
    """
    users = Counter(row.speaker for row in rows if row.is_user and row.speaker)
    speakers = Counter(
        row.speaker for row in rows if row.speaker and not row.is_user and not row.is_narration
    )
    namesakes = [name for name in speakers if her_name.casefold() in name.casefold().split()]
    candidates = [her_name, *namesakes, _name(metadata.get("character_name"))]
    chattiest = max(speakers, key=speakers.__getitem__, default=her_name)
    user = _name(metadata.get("user_name"))
    if user in ("", "unused"):  # as newer files have it
        user = "you"
    return _Names(
        user=max(users, key=users.__getitem__, default=user),
        being=next((name for name in candidates if name in speakers), chattiest),
    )


def _name(value: Any) -> str:
    return _HALF_A_CHARACTER.sub("\ufffd", str(value or ""))[:80]


def _spoken(
    rows: Sequence[_Row], names: _Names, left_out: _Notes, changed: _Notes
) -> list[tuple[_Row, list[str]]]:
    """Return each row that has words, with its text in parts that fit a message."""
    longest_name = max(map(len, [names.user, names.being, *(row.speaker for row in rows)]))
    macros = sum(1 for row in rows for _ in _NAME_MACRO.finditer(row.mes or ""))
    if macros * longest_name > _MAX_CHARACTERS:
        raise Problem(
            "too_large", "With its {{user}} and {{char}} filled in, the chat is too long."
        )
    spoken = []
    for row in rows:
        text, changes = _text(row, names)
        starts = range(0, len(text), MAX_MESSAGE_CHARACTERS)
        slices = [text[start : start + MAX_MESSAGE_CHARACTERS] for start in starts]
        parts = [each for each in slices if _has_words(each)]
        if not parts:
            left_out.add(row.number, "it has no words")
            continue
        if len(parts) > 1:
            changes.append(f"it was split, being over {MAX_MESSAGE_CHARACTERS:,} characters")
        for change in changes:
            changed.add(row.number, change)
        spoken.append((row, parts))
    return spoken


def _text(row: _Row, names: _Names) -> tuple[str, list[str]]:
    """Return the row's text as she will remember it, and how that differs from the file."""
    changes = []
    text, halves = _HALF_A_CHARACTER.subn("\ufffd", row.mes or "")
    if halves:
        changes.append("half of an emoji was replaced")
    if not row.is_user and (words := without_thinking(text)) != text:
        text = words.strip()
        changes.append("the model's thinking was removed")
    character = row.speaker or names.being
    if row.is_user or row.is_narration:
        character = names.being
    text, macros = _NAME_MACRO.subn(lambda macro: names.user if macro[1] else character, text)
    if macros:
        changes.append("{{user}} or {{char}} was filled in")
    is_another = not row.is_user and (row.is_narration or row.speaker not in ("", names.being))
    if is_another and _has_words(text[:MAX_MESSAGE_CHARACTERS]):
        text = f"{row.speaker or 'Narrator'}: {text}"
        changes.append(f"it is not {names.being}'s, so its speaker's name was put before it")
    if any(map(row.extra_field, _ATTACHMENTS)):
        changes.append("its picture or file was not imported")
    return text, changes


def _has_words(text: str) -> bool:
    try:
        _TEXT.validate_python(text)
    except ValidationError:
        return False
    return True


def _dates(rows: Sequence[_Row], zone: ZoneInfo, now: datetime, changed: _Notes) -> list[datetime]:
    written = [read_date(row.send_date, zone, now + timedelta(days=1)) for row in rows]
    if not any(written):
        raise Problem(
            "invalid",
            f"Line {rows[0].number}: its send_date is missing, in the future, or not a date that "
            "SillyTavern writes, and no other line has one.",
        )
    dates = in_order(written)
    for row, before, after in zip(rows, written, dates, strict=True):
        if before is None:
            reason = "its date is missing, unreadable or in the future, so it took a neighbour's"
            changed.add(row.number, reason)
        elif before != after:
            changed.add(row.number, "its date is out of order, so it took a neighbour's")
    return dates
