"""How the demo looks."""

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from openher_contracts.bus.events import TurnFelt
from openher_contracts.vocabulary import BeingState

ROSE, TEAL, GOLD, QUIET = "#e0709a", "#4db6ac", "#d9a441", "grey54"
_SHOWN = ("warmth", "initiative", "vulnerability", "playfulness")


class Stage:
    def __init__(self, *, live: bool) -> None:
        self.console = Console(highlight=False, width=min(Console().width, 96))
        self._mark = "" if live else " (scripted)"

    def title(self, model: str) -> None:
        scripted = "Alex's lines" if not self._mark else "Alex's lines and Luna's words"
        lines = Text.assemble(
            ("Three weeks with Luna\n\n", f"bold {ROSE}"),
            ("Scripted  ", QUIET),
            f"{scripted}\n",
            ("Real      ", QUIET),
            "what she recalls, her signals, her hunger and the relationship",
            "" if self._mark else f"; her words, by {model}",
        )
        self.console.print(Panel(lines, border_style=ROSE, padding=(1, 3)))

    def day(self, number: int, title: str) -> None:
        self.console.print()
        self.console.rule(
            Text.assemble((f"Day {number}", "bold"), f"  {title}"), align="left", style=QUIET
        )

    def aside(self, text: str) -> None:
        self.console.print(Padding(Text(text, f"italic {QUIET}"), (1, 0, 0, 8)))

    def alex(self, text: str) -> None:
        self.console.print()
        self._line(Text("Alex", f"bold {TEAL}"), Text(text))

    def luna(self, text: str, felt: TurnFelt) -> None:
        context = felt.context
        recalled = [
            *(f"open loop: {loop}" for loop in context.session.foresight_text.splitlines()[:1]),
            *(
                f"{(felt.at.date() - line.at.date()).days} days ago: “{line.text}”"
                for line in [line for line in context.memories if line.role == "user"][:1]
            ),
        ]
        for memory in recalled:
            self._line(Text("recalls", GOLD), Text(memory, GOLD))
        self._line(Text("Luna", f"bold {ROSE}"), Text.assemble(text, (self._mark, QUIET)))

    def bond(self, day: int, state: BeingState) -> None:
        depth, trust = state.relationship.relationship_depth, state.relationship.trust_level
        gauges = Text.assemble(("depth ", QUIET), _bar(depth), ("   trust ", QUIET), _bar(trust))
        self._line(Text(f"day {day}", QUIET), gauges)

    def side_by_side(self, said: str, columns: dict[str, tuple[str, BeingState]]) -> None:
        grid = Table.grid(expand=True, padding=(0, 1))
        for _ in columns:
            grid.add_column(ratio=1)
        grid.add_row(*(self._card(title, said, *each) for title, each in columns.items()))
        self.console.print(Padding(grid, (1, 0)))

    def _card(self, title: str, said: str, reply: str, state: BeingState) -> RenderableType:
        gauges = Table.grid(padding=(0, 1))
        for name in _SHOWN:
            gauges.add_row(Text(name, QUIET), _bar(getattr(state.signals, name), 12))
        words = Text.assemble((f"{said}\n", TEAL), reply, (self._mark, QUIET))
        return Panel(Group(gauges, "", words), title=title, border_style=ROSE, padding=(1, 2))

    def _line(self, speaker: Text, words: Text) -> None:
        row = Table.grid(padding=(0, 1))
        row.add_column(width=7, justify="right")
        row.add_row(speaker, words)
        self.console.print(row)


def _bar(value: float, width: int = 16) -> Text:
    filled = round(value * width)
    return Text.assemble(("━" * filled, ROSE), ("─" * (width - filled), "grey30"), f" {value:.2f}")
