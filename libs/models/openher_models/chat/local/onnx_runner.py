"""Answers a request with a converted model: its chat template, a grammar, and sampling."""

import codecs
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from openher_models.chat.local.decoder import Decoder
from openher_models.chat.local.runner import MIN_P, TOP_K, Piece, Question

_TOKENS_AT_ONCE = 96  # between two such reads, a prompt that is no longer wanted is dropped
# Without it, a small model may say one phrase until its tokens run out, or at every turn.
_REPEAT_PENALTY = 3.0
_TRAINING_TAG = re.compile(r"\{%-? *(end)?generation *-?%\}")
# SmolLM3 puts the date at the top of every prompt, where each new day would void the whole cache.
_DATE_LINE = re.compile(r'\{\{- "Today Date: ".*?\}\}')


class OnnxRunner:
    def __init__(self, folder: Path, spare_bytes: int) -> None:
        config = json.loads((folder / "config.json").read_text())
        self._template = _chat_template(folder)
        self._tokenizer = LLTokenizer(
            (folder / "tokenizer.json").read_text(encoding="utf-8"),
            n_vocab=config["vocab_size"],
            eos_token=config["eos_token_id"],
        )
        self._decoder = Decoder(folder, spare_bytes)
        self._rng = np.random.default_rng()

    def grown_bytes(self) -> int:
        """None that a restart should give back: its cache has a bound."""
        return 0

    def answer(self, question: Question) -> Iterator[Piece]:
        """Yield the answer. While it reads the prompt, the pieces are empty."""
        text = self._template.render(
            messages=question.turns, add_generation_prompt=True, enable_thinking=False
        )
        prompt = self._tokenizer.tokenize_str(text, parse_special=True)
        if len(prompt) + question.max_tokens > self._decoder.context:
            raise OverflowError
        matcher = self._matcher(question)
        unread = self._decoder.begin(prompt)
        while len(unread) > _TOKENS_AT_ONCE:
            self._decoder.read(unread[:_TOKENS_AT_ONCE])
            del unread[:_TOKENS_AT_ONCE]
            yield Piece(text="", cut=False)
        yield from self._write(unread, matcher, question)

    def _write(self, unread: list[int], matcher: LLMatcher, question: Question) -> Iterator[Piece]:
        """Tokens that the grammar dictates are not sampled, and are read along with others."""
        characters = codecs.getincrementaldecoder("utf-8")("replace")
        written: list[int] = []
        earlier = [
            self._tokenizer.tokenize_str(turn["content"])
            for turn in question.turns
            if turn["role"] == "assistant"
        ]
        while room := question.max_tokens - len(written):
            tokens = matcher.compute_ff_tokens()[:room]
            if not tokens:
                logits = self._decoder.read(unread)
                unread = []
                logits[np.frombuffer(matcher.compute_logit_bias(), np.uint8) == 0] = -np.inf
                if not question.schema:  # JSON has good reason to repeat itself
                    np.subtract.at(logits, repeating(written, earlier), _REPEAT_PENALTY)
                tokens = [sample(logits, question.temperature, self._rng)]
            if not matcher.consume_tokens(tokens):
                raise ValueError("the answer could not be held to its grammar")
            if tokens[0] in self._tokenizer.eos_tokens:
                return
            unread += tokens
            written += tokens
            yield Piece(text=characters.decode(self._tokenizer.decode_bytes(tokens)), cut=False)
            if matcher.is_stopped():
                self._decoder.read(unread)  # or a wholly dictated answer would cache nothing
                return
        yield Piece(text="", cut=True)

    def _matcher(self, question: Question) -> LLMatcher:
        if question.schema:
            grammar = LLMatcher.grammar_from_json_schema(question.schema)
        else:
            grammar = LLMatcher.grammar_from_regex(question.pattern or "(?s:.*)")
        matcher = LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher


def repeating(written: list[int], earlier: list[list[int]]) -> list[int]:
    """The tokens that would repeat a phrase of this answer, or a longer one of `earlier` answers.

    The first count once for each use. The second count once, so that a fact can be told again.
    """
    if not written:
        return []
    copied = {token for answer in earlier for token in _following(written[-4:], answer)}
    return [*_following(written[-2:], written), *copied]


def _following(phrase: list[int], tokens: list[int]) -> list[int]:
    size = len(phrase)
    return [tokens[at] for at in range(size, len(tokens)) if tokens[at - size : at] == phrase]


def sample(logits: NDArray[np.float32], temperature: float, rng: np.random.Generator) -> int:
    """Draw one of the likeliest tokens."""
    likeliest = np.argpartition(logits, -TOP_K)[-TOP_K:]
    odds = np.exp((logits[likeliest].astype(float) - logits.max()) / max(temperature, 1e-6))
    odds[odds < MIN_P] = 0
    return int(rng.choice(likeliest, p=odds / odds.sum()))


def _chat_template(folder: Path) -> Template:
    config = json.loads((folder / "tokenizer_config.json").read_text(encoding="utf-8"))
    file = folder / "chat_template.jinja"
    source = file.read_text(encoding="utf-8") if file.exists() else config.get("chat_template")
    if not isinstance(source, str):
        raise ValueError("it has no chat template")
    names: dict[str, Any] = {"strftime_now": lambda form: datetime.now(UTC).strftime(form)}
    for name in ("bos_token", "eos_token"):
        token = config.get(name) or ""
        names[name] = token if isinstance(token, str) else token["content"]
    source = _DATE_LINE.sub('{{- "" -}}', _TRAINING_TAG.sub("{# #}", source))
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source, names)
