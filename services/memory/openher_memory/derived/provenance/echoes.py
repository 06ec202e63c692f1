"""Follows a removed text through the talk that came after it. Blocking, with no I/O.

Her replies to the removed messages are derived from them. Any other line of hers is an echo only
if it came later, repeats the text, and can have those words from no message that remains.
The user's own messages are never taken: those that may hold the same thing are only listed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.provenance.secret import Secret, sentences_of
from openher_memory.derived.search.terms import stem
from openher_models.embeddings import LocalEmbedder

CUT = "[…]"
_IN_VIEW_FOR = 32  # messages: the longest history in a prompt
# Cosines: with a word in common; with none; with a rare one, to count as a quote.
_SAME_SUBJECT, _PARAPHRASE, _QUOTE = 0.35, 0.45, 0.5
_MARGIN = 0.15  # by which a paraphrase is closer to the secret than to what she was answering


class Echo(NamedTuple):
    """A message of hers that is derived from the removed text, in its words or only in thought."""

    message: StoredMessage
    spoken: bool
    unquoted: str  # its text, with the quotes cut out


class Removed(NamedTuple):
    text: str
    sources: Sequence[StoredMessage]
    since: int  # the seq after which she could have known it
    instead: str = ""  # a correction, whose words are no secret


class Tracer:
    """Give it the earlier talk with `note_earlier`, and then the rest in order with `read`."""

    def __init__(self, removed: Removed, embedder: LocalEmbedder | None) -> None:
        self.secret = Secret(removed.text, removed.instead, embedder)
        self.since = removed.since
        self.echoes: list[Echo] = []
        self._removed = removed
        self._source_ids = {each.id for each in removed.sources}
        self._holders: dict[str, set[int]] = defaultdict(set)  # by stem: messages that remain
        self._in_view_until = removed.since + _IN_VIEW_FOR
        self._asked = ""
        self._alike: list[int] = []  # the user's messages that are close only in meaning

    def note_earlier(self, holders: Mapping[str, Iterable[int]]) -> None:
        """For each of the secret's words, the messages up to `since` that hold it."""
        sources = {each.seq for each in self._removed.sources}
        for word, seqs in holders.items():
            self._holders[stem(word)] |= {*seqs} - sources

    def read(self, messages: Iterable[StoredMessage]) -> None:
        for message in messages:
            if message.id in self._source_ids:
                self._in_view_until = message.seq + _IN_VIEW_FOR
            elif message.role == "user" and message.kept:
                self._read_theirs(message)
            elif message.role == "being" and message.status != "deleted":
                self._read_hers(message)

    def related(self) -> list[int]:
        """The remaining messages that may hold the same thing, the likeliest first."""
        distinctive = self.secret.distinctive(readable=self.secret.is_readable())
        holding = (seq for each in distinctive for seq in self._holders[each])
        scores: dict[int, float] = {**dict.fromkeys(self._alike, 0), **Counter(holding)}
        for stems in self.secret.sentences.values():
            counts = Counter(seq for each in stems for seq in self._holders[each])
            for seq, count in counts.items():
                if 2 * count >= len(stems):
                    scores[seq] = scores.get(seq, 0) + count / len(stems)
        return sorted(scores, key=lambda seq: (-scores[seq], -seq))

    def is_borrowed_by(self, note: str, own_source: str) -> bool:
        """Whether a note on another message has words that only the removed text can have given."""
        if not self.secret.stems_in(note):
            return False
        if not (borrowed := self._only_there(note) - self.secret.stems_in(own_source)):
            return False
        readable = self.secret.is_readable(note)
        if borrowed & self.secret.distinctive(readable=readable):
            return True
        return readable and self.secret.closeness(note) >= _PARAPHRASE

    def _read_theirs(self, message: StoredMessage) -> None:
        for each in self.secret.stems_in(message.text):
            self._holders[each].add(message.seq)
        if message.seq <= self._in_view_until and self._is_close(
            message.text, [self._removed.instead]
        ):
            self._alike.append(message.seq)
        self._asked = message.text

    def _read_hers(self, message: StoredMessage) -> None:
        replies = not self._source_ids.isdisjoint(message.reply_to)
        in_view = message.seq <= self._in_view_until

        said = [(s, self._left_of(s, replies, in_view)) for s in sentences_of(message.text)]
        spoken = replies or any(left for _, left in said)
        if spoken or any(
            self._left_of(s, replies, in_view) for s in sentences_of(message.monologue)
        ):
            self.echoes.append(Echo(message, spoken, "".join(left or s for s, left in said)))

    def _left_of(self, sentence: str, replies: bool, in_view: bool) -> str | None:
        """`None` unless the sentence is an echo. Otherwise, what a deletion leaves of it.

        A cut is for good, so it takes far more evidence than hiding does, and is kept small.
        """
        secret = self.secret
        if not (shared := secret.stems_in(sentence)):
            close = in_view and self._is_close(sentence, [self._asked, self._removed.instead])
            return sentence if close else None
        if self._has_another_origin(shared):
            return None
        only_there = self._only_there(sentence)
        if only_there and (replies or secret.is_mostly_in(shared)):
            return CUT + sentence[len(sentence.rstrip()) :]
        if not (only_there or len(shared) > 1 or in_view):
            return None
        readable = secret.is_readable(sentence)
        distinctive = only_there & secret.distinctive(readable=readable)
        closeness = secret.closeness(sentence) if readable else 0
        if readable and distinctive:
            cut = distinctive if closeness >= _QUOTE else distinctive & secret.unknown
            return re.sub(
                r"[^\W_]+", lambda w: CUT if secret.whole_words_in(w[0]) & cut else w[0], sentence
            )
        alludes = distinctive or secret.is_mostly_in(shared) or closeness >= _SAME_SUBJECT
        return sentence if alludes else None

    def _only_there(self, text: str) -> set[str]:
        """The stems of its words that the removed text has, and no message that remains."""
        return {each for each in self.secret.whole_words_in(text) if not self._holders[each]}

    def _has_another_origin(self, stems: set[str]) -> bool:
        """Whether one earlier message that remains holds them all."""
        fewest, *others = sorted((self._holders[each] for each in stems), key=len)
        return bool(fewest.intersection(*others) if others else fewest)

    def _is_close(self, text: str, innocent: Sequence[str]) -> bool:
        """Whether it is close in meaning to the removed text, and less so to the innocent ones."""
        if not (self.secret.words and self.secret.is_readable(text)):
            return False
        closeness = self.secret.closeness(text)
        return (
            closeness >= _PARAPHRASE and closeness > self.secret.closeness(text, innocent) + _MARGIN
        )
