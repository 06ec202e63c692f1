"""Each provider's rules for caching a prompt, applied to the requests that a stand-in received."""

import json
import os
from datetime import timedelta
from typing import NamedTuple

from benchmarks.stand_in import CHARACTERS_A_TOKEN

MESSAGE_MARKUP = 4 * CHARACTERS_A_TOKEN  # a role and its control tokens


class Block(NamedTuple):
    text: bytes
    is_breakpoint: bool = False


class Bill(NamedTuple):
    """A prompt's tokens: at the plain price, written to the cache, and read from it."""

    plain: float
    written: float
    read: float


def blocks_of(body):
    """A request in the order in which a provider reads it. A schema counts, and goes first."""
    config = body.get("generationConfig", {})
    schema = (
        body.get("response_format") or body.get("output_config") or config.get("responseJsonSchema")
    )
    blocks = [Block(json.dumps(schema, separators=(",", ":")).encode())] if schema else []
    system = body.get("system") or body.get("systemInstruction", {}).get("parts")
    messages = [{"role": "system", "content": system}] if system else []
    for message in [*messages, *(body.get("messages") or body["contents"])]:
        parts = message.get("content") or message["parts"]
        markup = message["role"].ljust(MESSAGE_MARKUP)
        for part in [{"text": parts}] if isinstance(parts, str) else parts:
            is_marked = "cache_control" in part or "prompt_cache_breakpoint" in part
            blocks.append(Block((markup + part["text"]).encode(), is_marked))
            markup = ""
    return blocks


def tokens(text):
    return len(text) / CHARACTERS_A_TOKEN


class Cache:
    """It keeps a prefix of at least `least` tokens until that has gone unused for `minutes`."""

    def __init__(self, *, least, minutes):
        self.least = least
        self.life = timedelta(minutes=minutes)
        self.used_at = {}

    def bill(self, body, now):
        self.used_at = {text: at for text, at in self.used_at.items() if now - at <= self.life}
        return self.charge(blocks_of(body), now)


class PrefixCache(Cache):
    """Gemini's, and OpenAI's before GPT-5.6: any repeated start, in steps, with no surcharge."""

    STEP = 128

    def charge(self, blocks, now):
        text = b"".join(block.text for block in blocks)
        shared = (len(os.path.commonprefix([text, each])) for each in self.used_at)  # noqa: RUF071
        read = max(shared, default=0) / CHARACTERS_A_TOKEN // self.STEP * self.STEP
        read = read if read >= self.least else 0
        self.used_at[text] = now
        return Bill(tokens(text) - read, 0, read)


class BreakpointCache(Cache):
    """Claude's, and OpenAI's from GPT-5.6: only the last four breakpoints are written.

    A match must end at one of this request's breakpoints, or up to `lookback` blocks before one.
    """

    def __init__(self, *, lookback, **limits):
        super().__init__(**limits)
        self.lookback = lookback

    def charge(self, blocks, now):
        starts = [b"".join(each.text for each in blocks[: end + 1]) for end in range(len(blocks))]
        marks = [end for end, block in enumerate(blocks) if block.is_breakpoint]
        tried = {end for mark in marks for end in range(max(mark - self.lookback, 0), mark + 1)}
        hit = max(
            (starts[end] for end in tried if starts[end] in self.used_at), key=len, default=b""
        )
        kept = [starts[end] for end in marks[-4:] if tokens(starts[end]) >= self.least]
        self.used_at |= dict.fromkeys(filter(None, [hit, *kept]), now)
        cached = tokens(max([hit, *kept], key=len))
        return Bill(tokens(starts[-1]) - cached, cached - tokens(hit), tokens(hit))
