"""How the demo looks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import Note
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
        scripted = (
            "Alex's lines"
            if self._live
            else "Alex's lines, Luna's words and the notes that she takes"
        )
        lines = Text.assemble(
            ("Three weeks with Luna\n\n", f"bold {ROSE}"),
            ("Scripted  ", QUIET),
            f"{scripted}\n",
            ("Real      ", QUIET),
            "what reaches her prompt, her reminders, signals and hunger, and the relationship",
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

    def luna(self, text: str, felt: TurnFelt, bears_on: Sequence[str] = ()) -> None:
        for label, line in _in_her_prompt(felt, bears_on):
            self._line(Text(label, GOLD), Text(line, GOLD))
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


def _in_her_prompt(felt: TurnFelt, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The reminders that are due, and for each word the first line of her prompt that has it."""
    context = felt.context
    yield from (("due", each.text) for each in context.due_reminders)
    lines = [
        *(("news" if each.kind == "news" else "open", each.note) for each in context.subjects),
        *(("knows", note) for note in context.notebook.facts),
        *(("recalls", Note(each.text, each.at, is_quote=True)) for each in context.memories),
    ]
    for word in words:
        for label, note in [each for each in lines if word in each[1].text][:1]:
            text = f"“{note.text}”" if note.is_quote else note.text
            when = f"on {note.on:%A %-d %B}" if note.on else f"from {note.at:%-d %B}"
            yield label, f"{text} ({when})"


def _bar(value: float, width: int = 16) -> Text:
    filled = round(value * width)
    return Text.assemble(("━" * filled, ROSE), ("─" * (width - filled), "grey30"), f" {value:.2f}")
