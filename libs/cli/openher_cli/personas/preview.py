"""`openher persona simulate`: a table, and a picture if matplotlib is installed."""

from importlib.util import find_spec
from pathlib import Path

from openher_cli.printable import printable
from openher_contracts.persona import Persona
from openher_contracts.vocabulary import Drives, Signals
from openher_genome.birth import born
from openher_genome.simulation import DAYS_TOGETHER, Life, simulate
from openher_proactive.policy import MAX_UNANSWERED
from openher_runtime.errors import SetupError

_DAYS_SHOWN = (1, 4, 7, 8, 9, 11, 15, 20, 30)
_HOW_TO_GET_THE_PICTURE = (
    'For a picture too, install the extra: `uv sync --extra plot`, or `pip install ".[plot]"`.'
)


def preview(persona: Persona, named: Path | None) -> None:
    """Print the tables, and save a picture. It is an error only if a `named` one cannot be."""
    picture = named or Path(f"{persona.id}.png")
    if picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SetupError("The picture's name must end in .png, .svg or .pdf.")
    life = simulate(born(persona.birth_seed, persona.genome_seed), MAX_UNANSWERED)
    _print_tables(persona.name, life)
    if find_spec("matplotlib") is None:
        if named:
            raise SetupError(_HOW_TO_GET_THE_PICTURE)
        print(f"\n{_HOW_TO_GET_THE_PICTURE}")
        return

    from openher_cli.personas.picture import draw

    draw(persona.name, life).savefig(picture, dpi=130)
    print(f"\nPicture: {picture}")


def _print_tables(name: str, life: Life) -> None:
    print(printable(f"{name}\n\n{'Signals':16}stranger  old friend"))
    signals = zip(Signals.model_fields, life.stranger, life.friend, strict=True)
    for signal, stranger, friend in signals:
        print(f"{signal:16}{stranger:8.2f}{friend:12.2f}")

    print(f"\nDrives: a friend talks every 8 hours for {DAYS_TOGETHER} days, then falls silent")
    print("day" + "".join(f"{drive:>12}" for drive in Drives.model_fields))
    for day in _DAYS_SHOWN:
        print(f"{day:3}" + "".join(f"{level:12.2f}" for level in life.month[day * 24 - 1]))

    print(f"\nLeft alone, {name} would write after (if allowed, and outside quiet hours)")
    for who, hours in [
        ("a stranger", life.writes_to_stranger),
        ("an old friend", life.writes_to_friend),
    ]:
        print(f"{who:16}{', '.join(map(_duration, hours)) or 'never'}")


def _duration(hours: float) -> str:
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.1f} days"
