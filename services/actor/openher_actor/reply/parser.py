"""Separates her monologue from her words, while they stream.

She is asked for `<inner>…</inner><text>…</text>`. Models also rename or drop tags, or use labels
such as `Thought:`. Where anything marks her words, all else is private. A reply with no structure
at all is plain words.

Whole `<think>` blocks never get here, since `openher_models` drops them. What is private here is
kept, as her monologue.
"""

import re
from typing import NamedTuple

from openher_contracts.messages import Modality

_PRIVATE = r"[a-z_]{0,12}(?:inner|thought|think|monologue|reasoning|analysis|notes)[a-z_]{0,12}"
_SPOKEN = r"(?:text|reply|say|message|response|answer|split|voice|photo)"
_ATTRIBUTES = r"(?: [^<>\n]{0,300})?>"
_FLAGS = re.IGNORECASE | re.DOTALL

TAG_NAMES = f"{_PRIVATE}|{_SPOKEN}"
TAG = re.compile(rf"</?(?:{TAG_NAMES}){_ATTRIBUTES}", _FLAGS)
_THOUGHT = re.compile(rf"<{_PRIVATE}{_ATTRIBUTES}(.*?)</{_PRIVATE}>", _FLAGS)
_UNOPENED = re.compile(rf"\A(.*)</{_PRIVATE}>", _FLAGS)
_UNCLOSED = re.compile(rf"<{_PRIVATE}{_ATTRIBUTES}(.*)", _FLAGS)
_UNCLOSED_BEFORE_WORDS = re.compile(
    rf"<{_PRIVATE}{_ATTRIBUTES}(.*?)(?=<{_SPOKEN}{_ATTRIBUTES}|\Z)", _FLAGS
)
_WORDS = re.compile(rf"<{_SPOKEN}{_ATTRIBUTES}(.*?)(?:</{_SPOKEN}>|(?:</\w*>?|<)?\s*\Z)", _FLAGS)
_MODALITY_TAG = re.compile(r"""<(split|voice|photo)(?: +of=["“']?([^<>\n]*?)["”']?)? *>""", _FLAGS)
_MODALITIES: dict[str, Modality] = {"split": "split", "voice": "voice", "photo": "photo"}
_FENCE = re.compile(r"```[a-z]*")
_MAYBE_MARKUP = re.compile(r"(?:</?[a-z_]*(?: [^<>\n]{0,300})?|`{1,2})\Z", _FLAGS)

_THOUGHT_LABELS = [
    "thought",
    "thoughts",
    "thinking",
    "inner",
    "inner thought",
    "inner monologue",
    "monologue",
    "内心",
    "内心独白",
]
_WORDS_LABELS = ["reply", "final reply", "text", "回复", "最终回复"]
_OTHER_LABELS = ["modality", "表达方式"]
_ALL_LABELS = _THOUGHT_LABELS + _WORDS_LABELS + _OTHER_LABELS
_DECORATION = " *#[【"
# How a model's reasoning tends to open when its template has swallowed the `<think>`.
_MUSINGS = (
    "okay, ",
    "alright, ",
    "hmm, ",
    "first, ",
    "we need",
    "let me ",
    "the user",
    "好的，",
    "嗯，",
)


def _label(names: list[str]) -> re.Pattern[str]:
    return re.compile(rf"^[ *#\[【]*(?:{'|'.join(names)})\**[:：\]】][*:：]*", re.I | re.M)


_THOUGHT_LABEL = _label(_THOUGHT_LABELS)
_WORDS_LABEL = _label(_WORDS_LABELS)
_ANY_LABEL = _label(_ALL_LABELS)


class ParsedReply(NamedTuple):
    monologue: str
    words: str


def parse(text: str) -> ParsedReply:
    """Split a finished answer into her monologue and her words."""
    thoughts, rest = _thoughts_and_rest(text, _UNCLOSED_BEFORE_WORDS)
    marked = _marked(rest)
    if marked is None and _THOUGHT_LABEL.match(rest):  # then a blank line ends the thought
        thought, _, words = _THOUGHT_LABEL.sub("", rest, 1).strip().partition("\n\n")
        marked = ParsedReply(thought, words)
    aside, words = marked or ParsedReply("", rest)
    monologue = " ".join([*thoughts, aside])
    return ParsedReply(" ".join(monologue.split()), TAG.sub("", words).strip())


def preview(text: str, *, trust_plain: bool) -> str:
    """The words that are safe to show of an unfinished answer.

    Unmarked text may yet turn out to be a thought, so it is shown only with `trust_plain`.
    """
    thoughts, rest = _thoughts_and_rest(_MAYBE_MARKUP.sub("", _FENCE.sub("", text)), _UNCLOSED)
    earlier, _, line = rest.rpartition("\n")
    begun = line.lstrip(_DECORATION).rstrip("*").lower()
    if "<" not in rest and any(label.startswith(begun) for label in _ALL_LABELS):
        rest = earlier  # the last line may be turning into a label
    if marked := _marked(rest):
        return TAG.sub("", marked.words).strip()
    opening = rest[:10].lower()
    musing = any(each.startswith(opening) or opening.startswith(each) for each in _MUSINGS)
    doubtful = thoughts or musing or _THOUGHT_LABEL.match(rest) or not trust_plain
    return "" if doubtful else TAG.sub("", rest).strip()


def without_thoughts(text: str) -> str:
    return _THOUGHT.sub("", text)


def chosen_modality(text: str) -> tuple[Modality, str]:
    """How she chose to answer, and what a photo is of."""
    _, rest = _thoughts_and_rest(text, _UNCLOSED_BEFORE_WORDS)
    found = _MODALITY_TAG.search(rest)
    if not found:
        return "text", ""
    return _MODALITIES[found[1].lower()], found[2] or ""


def _thoughts_and_rest(text: str, unclosed: re.Pattern[str]) -> tuple[list[str], str]:
    """The contents of private tags, and the rest. `unclosed` says where an open one ends."""
    thoughts: list[str] = []
    rest = _FENCE.sub("", text)
    for pattern in (_THOUGHT, _UNOPENED, unclosed):
        if "<" in rest:
            parts = pattern.split(rest)
            thoughts += parts[1::2]
            rest = "".join(parts[::2])
    return thoughts, rest.strip()


def _marked(text: str) -> ParsedReply | None:
    """Split a text in which a tag or a label marks her words."""
    parts = _WORDS.split(text)
    if len(parts) > 1:
        return ParsedReply(" ".join(parts[::2]), "\n".join(part.strip() for part in parts[1::2]))
    if _ANY_LABEL.match(text) and (label := _WORDS_LABEL.search(text)):
        words = _ANY_LABEL.split(text[label.end() :].strip())[0]
        return ParsedReply(_THOUGHT_LABEL.sub("", text[: label.start()]), words)
    return None
