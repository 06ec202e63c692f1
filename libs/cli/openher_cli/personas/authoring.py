"""Listing, checking and importing persona files."""

import re
import sys
import tempfile
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from openher_cli.printable import printable
from openher_contracts.base import explain
from openher_contracts.persona import Persona
from openher_personas.catalog import load_personas, own_folders, soul_files, souls_in
from openher_personas.soul import FILE_NAME, BrokenSoul, read_soul, soul_text
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings


def show_all(settings: Settings) -> None:
    for persona in load_personas(settings).values():
        facts = ", ".join(str(fact) for fact in (persona.name, persona.age, persona.mbti) if fact)
        print(printable(f"{persona.id:10} {facts:20} {' '.join(persona.summary.split())}"))


def find(settings: Settings, name: str) -> list[Path]:
    """Return the SOUL.md files that a file, a folder or an id stands for."""
    path = Path(name).expanduser().resolve()
    if path.is_file():
        return [path]
    by_id = [file for file in soul_files(settings) if file.parent.name.lower() == name.lower()]
    if found := souls_in(path) or by_id[-1:]:
        return found
    raise SetupError(f"{name!r} is no persona's id, no file, and no folder with a {FILE_NAME}.")


def find_one(settings: Settings, name: str) -> Persona:
    first, *others = find(settings, name)
    if others:
        raise SetupError(f"{name} holds several personas. Name one.")
    return read_soul(first).persona


def check_all(settings: Settings, names: Sequence[str]) -> int:
    """Report on the named personas, or on all, and return the exit status."""
    named = [file for name in names for file in find(settings, name)]
    status = 0
    for file in named or soul_files(settings):
        try:
            persona, warnings = read_soul(file)
            lines = [f"ok    {persona.id}", *(f"warn  {warning}" for warning in warnings)]
        except BrokenSoul as error:
            lines = [f"FAIL  {line}" for line in str(error).splitlines()]
            status = 1
        print(printable("\n".join(lines)))
    return status


def save_card_as_persona(
    settings: Settings, file: Path, *, id: str | None, age: int | None, to: Path | None
) -> None:
    """Save a character card as a persona's folder, and say what was not carried over."""
    from openher_personas.cards.conversion import adopt
    from openher_personas.cards.reading import open_card

    card, source, portrait = open_card(file)
    id = _slug(id or card.name) or _slug(file.stem) or "imported"
    loaded = own_folders(settings)
    folder = (to or loaded[-1]) / id
    if folder.exists() or (to is None and id in load_personas(settings)):
        raise SetupError(f"There is already a persona {id!r}. Choose another id with --id.")
    try:
        persona, losses = adopt(card, id, age)
    except ValidationError as error:
        raise SetupError(f"{file} cannot be a persona: {explain(error.errors())}") from None
    if portrait is None:
        losses.append("a portrait: the card holds none that can be read")

    try:
        _write_folder(folder, persona, source, portrait)
    except BrokenSoul as error:
        raise SetupError(f"{file} cannot be a persona: {error}") from None

    lines = [f"Imported {persona.name} as {folder / FILE_NAME}"]
    if losses:
        lines.append("Not carried over (card.json keeps the whole card):")
        lines += [f"  - {loss}" for loss in losses]
    if age is None:
        lines.append("No age was set. A persona must be an adult: check, and add `age`.")
    lines.append("Cards have no drives, so hers are all 0.5. Tune them under genome_seed.")
    if folder.parent.resolve() not in [each.resolve() for each in loaded]:
        lines.append(f"To load it, set OPENHER_PERSONAS={folder.parent.resolve()}")
    lines.append(f"Then restart OpenHer if it is running, and try: openher chat {id}")
    print(printable("\n".join(lines)))


def _write_folder(folder: Path, persona: Persona, card: bytes, portrait: bytes | None) -> None:
    """Write a persona's folder, which appears only once it is whole and has been read back."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        soul = draft / FILE_NAME
        soul.write_text(soul_text(persona), encoding="utf-8")
        try:
            read_soul(soul)
        except BrokenSoul as error:
            raise BrokenSoul(str(error).replace(str(soul), FILE_NAME)) from None
        (draft / "card.json").write_bytes(card)
        if portrait:
            (draft / "portrait.png").write_bytes(portrait)
        draft.rename(folder)


def _slug(name: str) -> str:
    """Make an id, which names a folder. Where file names are not UTF-8, Zoë becomes zoe."""
    if sys.getfilesystemencoding() != "utf-8":
        name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", unicodedata.normalize("NFKC", name).lower()))[:48]
