"""Draws a simulated life. It needs the `plot` extra."""

import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from openher_contracts.vocabulary import Drives, Signals
from openher_genome.simulation import DAYS_TOGETHER, Life

ROSE = "#b23a62"
GREY = "#9a9197"
_DRIVE_COLOURS = [ROSE, "#d98e04", "#2a9d8f", "#4a6fa5", "#8e6bbf"]

warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks


def draw(name: str, life: Life) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    figure.suptitle(name, x=0.01, ha="left", fontsize=15, fontweight="bold", parse_math=False)
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])
    _signals(left, life)
    _month(right, life)
    return figure


def tidy(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)


def _signals(axes: Axes, life: Life) -> None:
    names = list(Signals.model_fields)
    axes.hlines(names, life.stranger, life.friend, color="#ddd5d9", linewidth=3, zorder=0)
    axes.scatter(life.stranger, names, color=GREY, s=55, label="stranger")
    axes.scatter(life.friend, names, color=ROSE, s=55, label="old friend")
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -1.2))
    axes.legend(frameon=False, ncols=2, loc="upper center", borderaxespad=0)
    tidy(axes, "Signals, averaged over situations")


def _month(axes: Axes, life: Life) -> None:
    days = np.arange(1, len(life.month) + 1) / 24
    axes.axvspan(0, DAYS_TOGETHER, color="#f6eff2")
    for name, levels, colour in zip(Drives.model_fields, life.month.T, _DRIVE_COLOURS, strict=True):
        axes.plot(days, levels, color=colour, label=name, linewidth=1.6)
    writes = [DAYS_TOGETHER + hours / 24 for hours in life.writes_to_friend]
    axes.scatter(writes, [1.06] * len(writes), marker="v", color="black", label="she writes")
    axes.set(xlim=(0, days[-1]), ylim=(0, 1.1), xlabel="day")
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    tidy(axes, f"Drives: {DAYS_TOGETHER} days of talk with a friend, then silence")
