"""A removed text, and how much of it another text has. Blocking, with no I/O."""

import re
import unicodedata
from collections.abc import Iterable

from openher_language.sentences import sentences_of
from openher_memory.derived.search.terms import content_words, plain_words, stem, telling_words
from openher_models.encoder import Encoder
from openher_models.local_embeddings import Embedding
from openher_models.reflex import language_of

_CODE = re.compile(r"\b(?:[A-Z]{2,}|\d{2,})\b")  # an acronym or a number, however short
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w{2,}")
_LONG_WORD = 6  # letters: in any language, the commonest words are short
_SAMPLE_CHARACTERS = 300  # of each text, by which its language is judged
_MAX_EMBEDDED = 400  # sentences of other texts; past these, words alone decide
# To have most of a sentence, a text needs this many of its words, and this share of them.
_MOST_WORDS = 3
_MOST_SHARE = 0.5


class RemovedText:
    """A text that the user has removed. Its words are compared by their stems.

    The words of a correction, `instead`, do not count as removed.
    """

    def __init__(self, text: str, instead: str, encoder: Encoder | None) -> None:
        allowed = _stems(_words_of(instead))
        self.words = [word for word in _words_of(text) if stem(word) not in allowed]
        self.stems_by_sentence = {
            sentence: _stems(_words_of(sentence)) - allowed for sentence in sentences_of(text)
        }
        self._encoder = encoder
        self._vectors: dict[str, Embedding] = {}
        self._sample = text[:_SAMPLE_CHARACTERS]
        self._stems = _stems(self.words)
        self._singulars = {word.removesuffix("s") for word in self.words}
        # A quick test that spares most messages from being split into words.
        self._any_stem = re.compile("|".join({re.escape(each.split()[0]) for each in self._stems}))

        names_and_codes = " ".join(_NAME.findall(text) + _CODE.findall(text))
        self._name_stems = _stems(plain_words(names_and_codes))
        # A "word" with a space in it is a pair of characters, from a script that has no spaces.
        self._long_stems = _stems(
            word for word in self.words if " " in word or len(word) >= _LONG_WORD
        )
        familiarity = {word: encoder.familiarity(word) for word in self.words} if encoder else {}
        self._rare_stems = _stems(word for word in familiarity if familiarity[word] != "everyday")
        self.unknown_stems = _stems(word for word in familiarity if familiarity[word] == "unknown")

    def stems_in(self, text: str) -> set[str]:
        """Its stems that another text has."""
        if self._stems and self._any_stem.search(unicodedata.normalize("NFKC", text).casefold()):
            return self._stems & _stems(_words_of(text))
        return set()

    def whole_words_in(self, text: str) -> set[str]:
        """The stems of its words that another text has in full, but for a plural's "s"."""
        return _stems(word for word in _words_of(text) if word.removesuffix("s") in self._singulars)

    def is_readable(self, beside: str = "") -> bool:
        """Whether it is English, with another text: only there are rarity and cosines gauged."""
        if self._encoder is None:
            return False
        both = f"{self._sample} {beside[:_SAMPLE_CHARACTERS]}"
        language = language_of(both)
        return language == "en" if language else both.isascii()

    def distinctive_stems(self, *, readable: bool) -> set[str]:
        """The stems that two texts are unlikely to share by chance."""
        return self._name_stems | (self._rare_stems if readable else self._long_stems)

    def is_mostly_in(self, stems: set[str]) -> bool:
        """Whether those stems make up most of one of its sentences."""
        return len(stems) >= _MOST_WORDS and any(
            len(own & stems) >= max(_MOST_WORDS, _MOST_SHARE * len(own))
            for own in self.stems_by_sentence.values()
        )

    def closeness(self, text: str, others: Iterable[str] | None = None) -> float:
        """The highest cosine between a text and any of its sentences, or of `others`."""
        encoder = self._encoder
        is_full = len(self._vectors) >= _MAX_EMBEDDED + len(self.stems_by_sentence)
        if encoder is None or (is_full and text not in self._vectors):
            return 0

        def vector(each: str) -> Embedding:
            if each not in self._vectors:
                self._vectors[each] = encoder.embed(each)
            return self._vectors[each]

        if others is None:
            others = self.stems_by_sentence.keys()
        return max((float(vector(text) @ vector(each)) for each in others if each), default=0)


def _words_of(text: str) -> list[str]:
    """The telling words, and the acronyms and numbers."""
    codes = content_words(" ".join(_CODE.findall(text)))
    return list(dict.fromkeys([*telling_words(text), *codes]))


def _stems(words: Iterable[str]) -> set[str]:
    return {stem(word) for word in words}
