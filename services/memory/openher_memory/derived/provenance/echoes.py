"""Follows a removed text through the messages that came after it. Blocking, with no I/O.

Her replies to the removed messages are derived from them. Any other sentence of hers is an echo
only if it came later, repeats the text, and can have those words from no message that remains.
The user's own messages are never taken: those that may hold the same thing are only listed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from openher_language.sentences import sentences_of
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.provenance.removed_text import RemovedText
from openher_memory.derived.search.terms import stem
from openher_models.encoder import Encoder

CUT = "[…]"
_IN_VIEW_FOR = 32  # messages: the longest history in a prompt
_WORD = re.compile(r"[^\W_]+")
# The cosines with the removed text from which a sentence counts as each of these. Of unrelated
# pairs of sentences, 0.8%, 0.3% and 0.03% pass them.
_SAME_SUBJECT = 0.38  # if it has a word in common
_PARAPHRASE = 0.43  # even with no word in common
_QUOTE = 0.55  # if it has a rare word in common
_MARGIN = 0.15  # by which a paraphrase is closer to the removed text than to what she was answering


class Echo(NamedTuple):
    """A message of hers that is derived from the removed text, in its words or only in thought."""

    message: StoredMessage
    spoken: bool  # or else only its monologue is derived
    unquoted: str  # its text, with the quotes cut out


class Removed(NamedTuple):
    """What the user has deleted, corrected or told her to forget."""

    text: str
    sources: Sequence[StoredMessage]  # the messages that held it
    since: int  # the seq after which she could have known it
    instead: str = ""  # a correction, whose words stay


class EchoFinder:
    """Collects the `echoes` of a removed text.

    Call `note_earlier` for the messages up to `since`, and then `read` with the rest, in order.
    """

    def __init__(self, removed: Removed, encoder: Encoder | None) -> None:
        self.removed_text = RemovedText(removed.text, removed.instead, encoder)
        self.since = removed.since
        self.echoes: list[Echo] = []
        self.removed = removed
        self._source_ids = {each.id for each in removed.sources}
        # For each removed stem, the seqs of the remaining messages that hold it.
        self._holders: dict[str, set[int]] = defaultdict(set)
        self._in_view_until = removed.since + _IN_VIEW_FOR
        self._last_user_text = ""
        self._paraphrases: list[
            int
        ] = []  # the seqs of the user's messages that are close in meaning

    def note_earlier(self, holders: Mapping[str, Iterable[int]]) -> None:
        """Take in, for each removed word, the seqs up to `since` that hold it."""
        sources = {each.seq for each in self.removed.sources}
        for word, seqs in holders.items():
            self._holders[stem(word)] |= set(seqs) - sources

    def read(self, messages: Iterable[StoredMessage]) -> None:
        for message in messages:
            if message.id in self._source_ids:
                self._in_view_until = message.seq + _IN_VIEW_FOR
            elif message.role == "user" and message.kept:
                self._read_users(message)
            elif message.role == "being" and message.status != "deleted":
                self._read_hers(message)

    def related(self) -> list[int]:
        """The seqs of the remaining messages that may hold the same thing, the likeliest first."""
        scores: dict[int, float] = dict.fromkeys(self._paraphrases, 0)
        distinctive = self.removed_text.distinctive_stems(readable=self.removed_text.is_readable())
        scores.update(self._count_held(distinctive))
        for stems in self.removed_text.stems_by_sentence.values():
            for seq, count in self._count_held(stems).items():
                share = count / len(stems)
                if share >= 0.5:
                    scores[seq] = scores.get(seq, 0) + share
        return sorted(scores, key=lambda seq: (scores[seq], seq), reverse=True)

    def is_borrowed_by(self, fact: str, own_source: str) -> bool:
        """Whether a fact from another message has words that only the removed text can explain."""
        if not self.removed_text.stems_in(fact):
            return False
        borrowed = self._unexplained_stems(fact) - self.removed_text.stems_in(own_source)
        if not borrowed:
            return False
        readable = self.removed_text.is_readable(fact)
        if borrowed & self.removed_text.distinctive_stems(readable=readable):
            return True
        return readable and self.removed_text.closeness(fact) >= _PARAPHRASE

    def _read_users(self, message: StoredMessage) -> None:
        for each in self.removed_text.stems_in(message.text):
            self._holders[each].add(message.seq)
        in_view = message.seq <= self._in_view_until
        if in_view and self._is_paraphrase(message.text, innocent=[self.removed.instead]):
            self._paraphrases.append(message.seq)
        self._last_user_text = message.text

    def _read_hers(self, message: StoredMessage) -> None:
        is_reply = not self._source_ids.isdisjoint(message.reply_to)
        in_view = message.seq <= self._in_view_until
        spoken = is_reply
        unquoted = ""
        for sentence in sentences_of(message.text):
            remainder = self._remainder(sentence, is_reply=is_reply, in_view=in_view)
            if remainder:
                spoken = True
            unquoted += remainder or sentence
        is_echo = spoken or any(
            self._remainder(thought, is_reply=is_reply, in_view=in_view)
            for thought in sentences_of(message.monologue)
        )
        if is_echo:
            self.echoes.append(Echo(message, spoken, unquoted))

    def _remainder(self, sentence: str, *, is_reply: bool, in_view: bool) -> str | None:
        """What a deletion leaves of a sentence of hers that is an echo, or `None` if it is not one.

        `is_reply` says that she was answering a removed message, and `in_view` that one may have
        been in her prompt. A cut is for good, so it takes far more evidence than hiding does, and
        is kept small.
        """
        removed_text = self.removed_text
        shared = removed_text.stems_in(sentence)
        if not shared:
            innocent = [self._last_user_text, self.removed.instead]
            return sentence if in_view and self._is_paraphrase(sentence, innocent) else None
        if self._has_another_origin(shared):
            return None
        unexplained = self._unexplained_stems(sentence)
        if unexplained and (is_reply or removed_text.is_mostly_in(shared)):
            trailing_space = sentence[len(sentence.rstrip()) :]
            return CUT + trailing_space
        if not unexplained and len(shared) == 1 and not in_view:
            return None

        readable = removed_text.is_readable(sentence)
        distinctive = unexplained & removed_text.distinctive_stems(readable=readable)
        closeness = removed_text.closeness(sentence) if readable else 0
        if readable and distinctive:
            quoted = (
                distinctive if closeness >= _QUOTE else distinctive & removed_text.unknown_stems
            )
            return self._with_words_cut(sentence, quoted)
        alludes = distinctive or removed_text.is_mostly_in(shared) or closeness >= _SAME_SUBJECT
        return sentence if alludes else None

    def _with_words_cut(self, sentence: str, stems: set[str]) -> str:
        def replacement(word: re.Match[str]) -> str:
            return CUT if self.removed_text.whole_words_in(word[0]) & stems else word[0]

        return _WORD.sub(replacement, sentence)

    def _count_held(self, stems: set[str]) -> Counter[int]:
        """How many of the stems each remaining message holds, by seq."""
        return Counter(seq for each in stems for seq in self._holders[each])

    def _unexplained_stems(self, text: str) -> set[str]:
        """The stems of its words that the removed text has, and no message that remains."""
        return {each for each in self.removed_text.whole_words_in(text) if not self._holders[each]}

    def _has_another_origin(self, stems: set[str]) -> bool:
        """Whether one earlier message that remains holds them all."""
        fewest, *others = sorted((self._holders[each] for each in stems), key=len)
        return bool(fewest.intersection(*others) if others else fewest)

    def _is_paraphrase(self, text: str, innocent: Sequence[str]) -> bool:
        """Whether it is close in meaning to the removed text, and less so to the innocent ones."""
        if not self.removed_text.words or not self.removed_text.is_readable(text):
            return False
        closeness = self.removed_text.closeness(text)
        if closeness < _PARAPHRASE:
            return False
        return closeness > self.removed_text.closeness(text, innocent) + _MARGIN
