"""`make bench`, or `make bench ARGS="NAME ..."`: prints the rows of the tables in the docs."""

import argparse
import os
from importlib import import_module
from pathlib import Path

import uvloop

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
BENCHMARKS = [
    "turns",
    "cpu",
    "history",
    "recall",
    "unasked",
    "prompt",
    "cost",
    "calls",
    "floods",
    "beings",
    "outreach",
    "cluster",
    "client",
]
ON_REQUEST = ["soak", "local"]


async def main(options):
    for name in options.names or BENCHMARKS:
        print(f"\n## {name}\n")
        async for label, figure in import_module(f"benchmarks.{name}").measure(options):
            print(f"| {label} | {figure} |", flush=True)


parser = argparse.ArgumentParser("make bench")
parser.add_argument("names", nargs="*", help=f"any of: {', '.join(BENCHMARKS + ON_REQUEST)}")
parser.add_argument("--locomo", type=Path, help="a folder of LoCoMo conversations")
parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000], help="of history")
parser.add_argument("--floods", nargs="*", help="only these floods")
parser.add_argument("--models", nargs="*", help="only these, for the cost")
parser.add_argument("--beside", nargs="*", default=[], help="other checkouts' Pythons, to compare")
options = parser.parse_args()
if unknown := set(options.names) - {*BENCHMARKS, *ON_REQUEST}:
    parser.error(f"no benchmark named {', '.join(unknown)}")
uvloop.run(main(options))
