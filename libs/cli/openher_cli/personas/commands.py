"""The `openher persona` commands."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from openher_cli.options import DataDir, read_settings

app = App(name="persona", help="List, check, import and simulate personas.")


@app.command(name="list")
def list_personas(*, data_dir: DataDir = None) -> None:
    """Show every persona that loads."""
    from openher_cli.personas.authoring import show_all

    show_all(read_settings(data_dir))


@app.command
def check(*personas: str, data_dir: DataDir = None) -> int:
    """Find mistakes in persona files, and say how to fix them.

    Args:
        personas: Ids, SOUL.md files or folders. With none, every persona.
    """
    from openher_cli.personas.authoring import check_all

    return check_all(read_settings(data_dir), personas)


@app.command(name="import")
def import_card(
    card: Path,
    /,
    *,
    id: str | None = None,
    age: int | None = None,
    to: Path | None = None,
    data_dir: DataDir = None,
) -> None:
    """Turn a Character Card (PNG, JSON or CHARX) into a persona.

    Args:
        card: The card's file.
        id: The persona's id. By default, from its name.
        age: The character's age, if the card gives none or misleads.
        to: The folder of personas. By default the last of OPENHER_PERSONAS, else the data folder's.
    """
    from openher_cli.personas.authoring import save_card_as_persona

    save_card_as_persona(read_settings(data_dir), card, id=id, age=age, to=to)


@app.command
def simulate(
    persona: str = "luna",
    /,
    *,
    picture: Annotated[Path | None, Parameter(alias="-o")] = None,
    data_dir: DataDir = None,
) -> None:
    """See a persona before anyone meets it: her signals, a month of drives, when she would write.

    Args:
        persona: An id, a SOUL.md file or its folder.
        picture: Where to save the picture, as .png, .svg or .pdf. By default, ID.png.
    """
    from openher_cli.personas.authoring import find_one
    from openher_cli.personas.preview import preview

    preview(find_one(read_settings(data_dir), persona), picture)
