"""Finds the personas: ours, then the data folder's, then those of `OPENHER_PERSONAS`."""

import asyncio
import os
from pathlib import Path

import structlog

from openher_contracts.base import Being
from openher_contracts.persona import Persona
from openher_personas.soul import FILE_NAME, PORTRAIT_TYPES, BrokenSoul, read_soul
from openher_runtime.errors import SetupError
from openher_runtime.personas import Portrait, UnknownPersona
from openher_runtime.settings import Settings

BUILT_IN = Path(__file__).with_name("builtin")

log = structlog.get_logger()


def own_folders(settings: Settings) -> list[Path]:
    """Return the operator's folders of personas, in the order in which they load."""
    named = [Path(each).expanduser() for each in settings.personas.split(os.pathsep) if each]
    for folder in named:
        if not folder.is_dir():
            raise SetupError(f"OPENHER_PERSONAS names {folder}, which is not a folder.")
    return [settings.data_dir / "personas", *named]


def souls_in(folder: Path) -> list[Path]:
    """Return the SOUL.md files in a folder of personas, or in one persona's own folder."""
    files = [*folder.absolute().glob("*"), *folder.absolute().glob("*/*")]
    return sorted(file for file in files if file.name.lower() == FILE_NAME.lower())


def soul_files(settings: Settings) -> list[Path]:
    return [file for folder in [BUILT_IN, *own_folders(settings)] for file in souls_in(folder)]


def load_personas(settings: Settings) -> dict[str, Persona]:
    """Read every persona, by id. A later one replaces an earlier, and a broken one is skipped."""
    personas = {}
    for file in soul_files(settings):
        try:
            persona = read_soul(file).persona
            personas[persona.id] = persona
        except BrokenSoul as error:
            log.warning("persona skipped", cause=str(error))
    return personas


class FileCatalog:
    """The `PersonaCatalog` of what was read from files at the start. All users have the same."""

    def __init__(self, personas: dict[str, Persona]) -> None:
        self._personas = personas

    async def get(self, being: Being) -> Persona:
        if being.persona not in self._personas:
            raise UnknownPersona
        return self._personas[being.persona]

    async def all(self, user: str) -> dict[str, Persona]:
        return self._personas

    async def portrait(self, being: Being) -> Portrait | None:
        persona = await self.get(being)
        if not persona.portrait:
            return None
        file = Path(persona.portrait)
        return Portrait(PORTRAIT_TYPES[file.suffix], await asyncio.to_thread(file.read_bytes))
