"""Takes a model's thinking out of its text as it streams, whichever family's marks it uses."""

import re

# Where thinking begins and ends.
_PAIRS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<|channel>thought", "<channel|>"),  # Gemma
    ("<|channel|>analysis", "<|channel|>final<|message|>"),  # gpt-oss
    ("[think]", "[/think]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),  # MiniMax
    ("<|start_thinking|>", "<|end_thinking|>"),  # Command
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
]
_AROUND_THE_ANSWER = [
    *("<|start|>assistant", "<|return|>"),
    *("<|start_response|>", "<|end_response|>"),
    *("<|begin_of_solution|>", "<|end_of_solution|>"),
]
_ALSO_HERS = "<thinking>"  # some models write it for her monologue, which no switch stops
_OPENINGS = {opening for opening, _ in _PAIRS}
_CLOSINGS = {closing for _, closing in _PAIRS}
_MARKS = {*_OPENINGS, *_CLOSINGS, *_AROUND_THE_ANSWER}
_MARK = re.compile(f"({'|'.join(map(re.escape, sorted(_MARKS)))})", re.IGNORECASE | re.ASCII)
_BEGUN = {mark[:end] for mark in _MARKS for end in range(1, len(mark))}
_FIRST_CHARACTER = re.compile(f"[{re.escape(''.join({mark[0] for mark in _MARKS}))}]")
_LONGEST = max(map(len, _MARKS))

# Some templates open the thinking themselves, so that only its end is marked. The text before has
# been passed on by then, and this mark tells its reader to drop it.
END_OF_THINKING = "</think>"


class ThinkingFilter:
    """`has_thought` says that the model thought before it answered."""

    def __init__(self, *, is_json: bool = False) -> None:
        """Once an answer that `is_json` has begun, a mark in it is part of some quoted text."""
        self._is_json = is_json
        self._is_verbatim = False
        self.has_thought = False
        self.has_words = False
        self._opening = ""  # of the thinking that is under way
        self._held = ""  # an ending that may yet become a mark

    def feed(self, piece: str) -> str:
        """The part of the text so far that is newly known to be no thinking."""
        *parts, last = _MARK.split(self._held + piece)
        starts = _FIRST_CHARACTER.finditer(last, max(len(last) - _LONGEST, 0))
        begun = (each.start() for each in starts if last[each.start() :].lower() in _BEGUN)
        cut = next(begun, len(last))
        self._held = last[cut:]
        shown = ""
        for text, mark in zip(parts[::2], parts[1::2], strict=True):
            shown += self._shown(text) + self._after(mark)
        return shown + self._shown(last[:cut])

    def finish(self) -> str:
        """What was held back in vain."""
        return self._shown(self._held)

    def _shown(self, text: str) -> str:
        if self._opening:
            is_the_models = not self.has_words and self._opening != _ALSO_HERS
            self.has_thought |= is_the_models and bool(text.strip())
            return ""
        if self._is_json and not self.has_words:
            self._is_verbatim = text.lstrip().startswith(("{", "`"))
        self.has_words |= bool(text.strip())
        return text

    def _after(self, written: str) -> str:
        mark = written.lower()
        if self._is_verbatim and mark not in _AROUND_THE_ANSWER:
            return written
        was_thinking = bool(self._opening)
        if mark in _OPENINGS or mark in _CLOSINGS:
            self._opening = mark if mark in _OPENINGS else ""
        if mark in _CLOSINGS and not was_thinking and self.has_words:
            self.has_thought = True
            return END_OF_THINKING
        return ""


def without_thinking(text: str) -> str:
    whole = ThinkingFilter()
    return (whole.feed(text) + whole.finish()).rpartition(END_OF_THINKING)[2]
