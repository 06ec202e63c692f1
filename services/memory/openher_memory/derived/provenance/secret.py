"""A removed text, and how much of it another text has. Blocking, with no I/O."""

import re
import unicodedata
from collections.abc import Iterable

from openher_memory.derived.search.terms import content_words, plain_words, stem, telling_words
from openher_models.embeddings import Embedding, LocalEmbedder

_SENTENCE = re.compile(r".+?(?:[.!?]+(?:\s+|\Z)|[。！？\n]+\s*|\Z)", re.DOTALL)
_CODE = re.compile(r"\b(?:[A-Z]{2,}|\d{2,})\b")  # an acronym or a number, however short
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w{2,}")
_LONG_WORD = 6  # letters: in any language, the commonest words are short
_MAX_EMBEDDED = 400  # sentences of other texts; past these, words alone decide
_MOST_OF_IT = 0.5


def sentences_of(text: str) -> list[str]:
    """Joined again, they are the text."""
    return _SENTENCE.findall(text)


def words_of(text: str) -> list[str]:
    codes = content_words(" ".join(_CODE.findall(text)))
    return [*dict.fromkeys([*telling_words(text), *codes])]


class Secret:
    """Words are compared by their stems. Those of a correction, `instead`, are no secret."""

    def __init__(self, text: str, instead: str, embedder: LocalEmbedder | None) -> None:
        allowed = {*map(stem, words_of(instead))}
        self.words = [word for word in words_of(text) if stem(word) not in allowed]
        self.sentences = {
            each: {*map(stem, words_of(each))} - allowed for each in sentences_of(text)
        }
        self._embedder = embedder
        self._stems = {*map(stem, self.words)}
        self._whole = {word.removesuffix("s") for word in self.words}
        self._sample = plain_words(text)[:50]
        self._names = {*map(stem, plain_words(" ".join(_NAME.findall(text) + _CODE.findall(text))))}
        self._unspaced_or_long = {stem(w) for w in self.words if " " in w or len(w) >= _LONG_WORD}
        known = {w: embedder.familiarity(w) for w in self.words} if embedder else {}
        self._rare = {stem(word) for word in known if known[word] != "everyday"}
        self.unknown = {stem(word) for word in known if known[word] == "unknown"}
        # A quick test that spares most messages from being split into words.
        self._any = re.compile("|".join({re.escape(each.split()[0]) for each in self._stems}))
        self._vectors: dict[str, Embedding] = {}

    def stems_in(self, text: str) -> set[str]:
        if self._stems and self._any.search(unicodedata.normalize("NFKC", text).casefold()):
            return self._stems.intersection(map(stem, words_of(text)))
        return set()

    def whole_words_in(self, text: str) -> set[str]:
        """As `stems_in`, where the rest of the word is the same too."""
        return {stem(word) for word in words_of(text) if word.removesuffix("s") in self._whole}

    def is_readable(self, beside: str = "") -> bool:
        """Whether the model knows the language of this text, taken together with another."""
        words = self._sample + plain_words(beside)[:50]
        return bool(self._embedder and self._embedder.knows_the_language(words))

    def distinctive(self, *, readable: bool) -> set[str]:
        """The stems that two texts are unlikely to share by chance."""
        return self._names | (self._rare if readable else self._unspaced_or_long)

    def is_mostly_in(self, stems: set[str]) -> bool:
        """Whether those are three or more words, and most of one of its sentences."""
        return len(stems) > 2 and any(
            len(own & stems) >= max(3, _MOST_OF_IT * len(own)) for own in self.sentences.values()
        )

    def closeness(self, text: str, others: Iterable[str] | None = None) -> float:
        """The highest cosine between a text and any of these sentences, or of the `others`."""
        embedder, limit = self._embedder, _MAX_EMBEDDED + len(self.sentences)
        if not embedder or (len(self._vectors) >= limit and text not in self._vectors):
            return 0

        def vector(each: str) -> Embedding:
            if each not in self._vectors:
                self._vectors[each] = embedder.embed(each)
            return self._vectors[each]

        others = self.sentences if others is None else others
        return max((float(vector(text) @ vector(each)) for each in others if each), default=0)
