"""How the demo looks."""

from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from openher_contracts.bus.events import TurnFelt
from openher_contracts.vocabulary import BeingState

ROSE = "#e0709a"
TEAL = "#4db6ac"
GOLD = "#d9a441"
QUIET = "grey54"
_SIGNALS_SHOWN = ("warmth", "initiative", "vulnerability", "playfulness")


class Column(NamedTuple):
    """One of the replies that are compared."""

    title: str
    reply: str
    state: BeingState


class Display:
    def __init__(self, *, live: bool) -> None:
        self._console = Console(highlight=False, width=min(Console().width, 96))
        self._live = live
        self._mark = "" if live else " (scripted)"

    @property
    def is_watched(self) -> bool:
        return self._console.is_terminal

    def blank_line(self) -> None:
        self._console.print()

    def invitation(self) -> None:
        self._console.print("  Meet her yourself: [bold]openher[/], or [bold]openher chat[/]\n")

    def title(self, model: str) -> None:
        scripted = "Alex's lines" if self._live else "Alex's lines and Luna's words"
        lines = Text.assemble(
            ("Three weeks with Luna\n\n", f"bold {ROSE}"),
            ("Scripted  ", QUIET),
            f"{scripted}\n",
            ("Real      ", QUIET),
            "what she recalls, her signals, her hunger and the relationship",
            f"; her words, by {model}" if self._live else "",
        )
        self._console.print(Panel(lines, border_style=ROSE, padding=(1, 3)))

    def day(self, number: int, title: str) -> None:
        self._console.print()
        self._console.rule(
            Text.assemble((f"Day {number}", "bold"), f"  {title}"), align="left", style=QUIET
        )

    def aside(self, text: str) -> None:
        self._console.print(Padding(Text(text, f"italic {QUIET}"), (1, 0, 0, 8)))

    def alex(self, text: str) -> None:
        self._console.print()
        self._line(Text("Alex", f"bold {TEAL}"), Text(text))

    def luna(self, text: str, felt: TurnFelt) -> None:
        for memory in _recalled(felt):
            self._line(Text("recalls", GOLD), Text(memory, GOLD))
        self._line(Text("Luna", f"bold {ROSE}"), Text.assemble(text, (self._mark, QUIET)))

    def relationship(self, day: int, state: BeingState) -> None:
        depth = state.relationship.relationship_depth
        trust = state.relationship.trust_level
        gauges = Text.assemble(("depth ", QUIET), _bar(depth), ("   trust ", QUIET), _bar(trust))
        self._line(Text(f"day {day}", QUIET), gauges)

    def side_by_side(self, said: str, columns: list[Column]) -> None:
        grid = Table.grid(expand=True, padding=(0, 1))
        for _ in columns:
            grid.add_column(ratio=1)
        grid.add_row(*(self._card(said, column) for column in columns))
        self._console.print(Padding(grid, (1, 0)))

    def _card(self, said: str, column: Column) -> RenderableType:
        gauges = Table.grid(padding=(0, 1))
        for name in _SIGNALS_SHOWN:
            gauges.add_row(Text(name, QUIET), _bar(getattr(column.state.signals, name), 12))
        words = Text.assemble((f"{said}\n", TEAL), column.reply, (self._mark, QUIET))
        return Panel(
            Group(gauges, "", words), title=column.title, border_style=ROSE, padding=(1, 2)
        )

    def _line(self, speaker: Text, words: Text) -> None:
        row = Table.grid(padding=(0, 1))
        row.add_column(width=7, justify="right")
        row.add_row(speaker, words)
        self._console.print(row)


def _recalled(felt: TurnFelt) -> list[str]:
    """Describe the first open loop and the first of the user's messages that she recalled."""
    recalled = []
    if subjects := felt.context.subjects:
        recalled.append(f"open loop: {subjects[0].note.text}")
    if messages := [each for each in felt.context.memories if each.role == "user"]:
        days = (felt.at.date() - messages[0].at.date()).days
        recalled.append(f"{days} days ago: “{messages[0].text}”")
    return recalled


def _bar(value: float, width: int = 16) -> Text:
    filled = round(value * width)
    return Text.assemble(("━" * filled, ROSE), ("─" * (width - filled), "grey30"), f" {value:.2f}")
