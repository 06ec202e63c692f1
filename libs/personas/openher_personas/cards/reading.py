"""Opens a Character Card: V1, V2 or V3, as JSON, PNG or CHARX. Its contents are untrusted."""

import base64
import binascii
import json
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from openher_contracts.base import explain
from openher_personas.cards.portraits import PNG_SIGNATURE, open_picture, portrait
from openher_runtime.errors import SetupError

_MAX_FILE = 100 * 2**20
_MAX_PART = 10 * 2**20
_MAX_ITEMS = 10_000  # in one list, or files in an archive
_MAX_VALUES = 500_000
_ZIP_ENTRY = b"PK\x01\x02"
_OTHER_PICTURES = (b"\xff\xd8", b"RIFF", b"GIF8")  # how JPEG, WebP and GIF begin
_SIGNS_OF_A_CARD = {"description", "personality", "scenario", "first_mes", "mes_example"}

T = TypeVar("T")
Items = Annotated[list[T], Field(max_length=_MAX_ITEMS, fail_fast=True)]


class Lenient(BaseModel):
    """Takes keys in any letter case, numbers for text, and blank values for missing ones."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {
            key.lower(): value for key, value in fields.items() if value not in (None, "", [], {})
        }


class BookEntry(Lenient):
    keys: Items[str] = []
    secondary_keys: Items[str] = []
    content: str = ""
    enabled: bool = True
    constant: bool = False
    selective: bool = False
    use_regex: bool = False
    insertion_order: float = 0


class Book(Lenient):
    entries: Items[BookEntry] = []


class Asset(Lenient):
    type: str = ""
    name: str = ""
    uri: str = ""


class Card(Lenient):
    name: str
    nickname: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    mes_example: str = ""
    alternate_greetings: Items[str] = []
    group_only_greetings: Items[str] = []
    system_prompt: str = ""
    post_history_instructions: str = ""
    character_book: Book = Book()
    creator: str = ""
    creator_notes: str = ""
    tags: Items[str] = []
    assets: Items[Asset] = []
    extensions: dict[str, Any] = {}

    @property
    def icon_uri(self) -> str:
        icons = [asset for asset in self.assets if asset.type == "icon"]
        preferred = [icon for icon in icons if icon.name == "main"] or icons
        return preferred[0].uri if preferred else ""


class Opened(NamedTuple):
    card: Card
    source: bytes  # the card's JSON, whole
    portrait: bytes | None  # a PNG with no metadata


def open_card(file: Path) -> Opened:
    if file.stat().st_size > _MAX_FILE:
        raise SetupError(f"{file} is over the limit of 100 MB.")
    data = file.read_bytes()
    try:
        return _open(file, data)
    except ValidationError as error:
        cause = explain(error.errors())
    except UnicodeDecodeError:
        cause = "it is not a PNG, a CHARX or UTF-8 text; save JSON again as UTF-8"
    except binascii.Error:
        cause = "its embedded data is damaged; download it again"
    except json.JSONDecodeError as error:
        cause = f"it is not a PNG, a CHARX or valid JSON ({error})"
    except (
        ValueError,
        OSError,
        RuntimeError,
        SyntaxError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        cause = str(error)
    raise SetupError(f"{file} cannot be read as a character card: {cause}.")


def _open(file: Path, data: bytes) -> Opened:
    if data.startswith(PNG_SIGNATURE):
        source = _in_png(data)
        return Opened(_card(source), source, portrait(data))
    if zipfile.is_zipfile(file):  # also a JPEG with the archive appended
        return _open_charx(file, data)
    if data.startswith(_OTHER_PICTURES):
        raise ValueError("only a PNG picture can hold a card; download the original")
    if data.startswith(b"PK"):
        raise ValueError("the archive is cut short; download it again")
    card = _card(data)
    return Opened(card, data, portrait(_inline_icon(card)))


def _open_charx(file: Path, data: bytes) -> Opened:
    if data.count(_ZIP_ENTRY) > _MAX_ITEMS:  # opening it would list them all
        raise ValueError(f"the archive holds more than the limit of {_MAX_ITEMS:,} files")
    with zipfile.ZipFile(file) as archive:
        source = _unpacked(archive, "card.json")
        card = _card(source)
        icon = card.icon_uri.removeprefix("embeded://")  # so spelt in the V3 specification
        picture = _unpacked(archive, icon) if icon in archive.namelist() else _inline_icon(card)
    return Opened(card, source, portrait(picture))


def _card(source: bytes) -> Card:
    if len(source) > _MAX_PART:
        raise ValueError("its text is over the limit of 10 MB")
    values_at_most = source.count(b",") + source.count(b"[") + source.count(b"{")
    if values_at_most > _MAX_VALUES:
        raise ValueError(f"its JSON holds more than the limit of {_MAX_VALUES:,} values")
    fields = json.loads(source.decode("utf-8-sig"))
    if not isinstance(fields, dict):
        raise ValueError("its JSON is not an object")
    card = Card.model_validate(fields.get("data") or fields)
    if "spec" not in fields and not card.model_fields_set & _SIGNS_OF_A_CARD:
        raise ValueError("it describes no character; it may be a lorebook or a preset")
    return card


def _in_png(data: bytes) -> bytes:
    chunks = {str(key).lower(): text for key, text in open_picture(data).info.items()}
    if not (text := chunks.get("ccv3") or chunks.get("chara")):
        raise ValueError("the picture holds no card; chat apps and editors often strip it")
    return base64.b64decode(f"{text}==")


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"the archive has no {name} at its root")
    entry = archive.getinfo(name)
    if entry.file_size > _MAX_PART:
        raise ValueError(f"{name} unpacks to more than the limit of 10 MB")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile unpacks bzip2 and LZMA whole, however little is asked for.
        raise ValueError(f"{name} is not compressed with Deflate; zip it again in the usual way")
    try:
        with archive.open(entry) as part:
            return part.read(entry.file_size + 1)
    except (zipfile.BadZipFile, EOFError):
        raise ValueError(f"{name} is damaged, or larger than the archive says") from None


def _inline_icon(card: Card) -> bytes:
    """Return the icon if the card itself holds it. One at a web address is never fetched."""
    uri = card.icon_uri
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else b""
