"""Draws the pictures in the docs from the code. Run with `make pictures`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from openher_cli.personas.picture import GREY, ROSE, draw, tidy
from openher_contracts.vocabulary import Signals
from openher_genome.birth import born
from openher_genome.simulation import simulate
from openher_personas.catalog import BUILT_IN, souls_in
from openher_personas.soul import read_soul
from openher_proactive.policy import MAX_UNANSWERED

HERE = Path(__file__).parent


def compare_personas(lives):
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2], sharey=True)
    names = sorted(lives, key=lambda name: lives[name].writes_to_friend[0])
    signals = np.array([lives[name].stranger for name in names])
    left.imshow(signals, cmap="RdPu", vmin=0.1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(signals):
        colour = "white" if value > 0.58 else "black"
        left.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour, fontsize=9)
    left.set_xticks(range(8), list(Signals.model_fields), fontsize=8)
    left.set_yticks(range(len(names)), names)
    tidy(left, "Signals at birth, with a stranger")
    for who, colour in [("stranger", GREY), ("friend", ROSE)]:
        days = [getattr(lives[name], f"writes_to_{who}")[0] / 24 for name in names]
        right.scatter(days, range(len(names)), color=colour, s=55, label=f"to a {who}")
    right.set(xlim=(0, None), xlabel="days of silence")
    right.legend(frameon=False)
    tidy(right, "When each first writes")
    return figure


if __name__ == "__main__":
    personas = [read_soul(file).persona for file in souls_in(BUILT_IN)]
    lives = {p.name: simulate(born(p.birth_seed, p.genome_seed), MAX_UNANSWERED) for p in personas}
    draw("Luna", lives["Luna"]).savefig(HERE / "luna.png", dpi=100)
    compare_personas(lives).savefig(HERE / "personas.png", dpi=100)
