"""Progress for whoever started the process. Standard output is kept for results."""

import sys


def notify(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
