"""Makes text from users, models and files safe to print."""

import re


def printable(text: str) -> str:
    """Remove the control characters by which text could command a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
