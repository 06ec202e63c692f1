"""Finds the personas: ours, then the data folder's, then those of `OPENHER_PERSONAS`."""

import os
from pathlib import Path

import structlog

from openher_contracts.persona import Persona
from openher_personas.soul import FILE_NAME, BrokenSoul, read_soul
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings

BUILT_IN = Path(__file__).with_name("builtin")

log = structlog.get_logger()


def own_folders(settings: Settings) -> list[Path]:
    named = [Path(each).expanduser() for each in settings.personas.split(os.pathsep) if each]
    for folder in named:
        if not folder.is_dir():
            raise SetupError(f"OPENHER_PERSONAS names {folder}, which is not a folder.")
    return [settings.data_dir / "personas", *named]


def souls_in(folder: Path) -> list[Path]:
    """A folder of personas, or one persona's own."""
    files = [*folder.absolute().glob("*"), *folder.absolute().glob("*/*")]
    return sorted(file for file in files if file.name.lower() == FILE_NAME.lower())


def soul_files(settings: Settings) -> list[Path]:
    return [file for folder in [BUILT_IN, *own_folders(settings)] for file in souls_in(folder)]


def load_personas(settings: Settings) -> dict[str, Persona]:
    """A later persona replaces an earlier one of the same id. A broken file never stops others."""
    personas = {}
    for file in soul_files(settings):
        try:
            persona = read_soul(file).persona
            personas[persona.id] = persona
        except BrokenSoul as error:
            log.warning("persona skipped", cause=str(error))
    return personas
