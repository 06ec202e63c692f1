"""Turns a character card into a persona, and lists what was left behind."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from openher_contracts.messages import clip, size
from openher_contracts.persona import MAX_LORE, MAX_STORY_BYTES, BirthExample, Lore, Persona
from openher_language.ages import ages_in
from openher_language.sentences import END_MARKS
from openher_personas.cards.reading import BookEntry, Card
from openher_personas.soul import MAX_FILE_BYTES
from openher_runtime.errors import SetupError

_MAX_EXAMPLES = 24
_CHARACTER = re.compile(r"\{\{?char\}\}?|<bot>|<char>|<chr>", re.I)
_USER = re.compile(r"\{\{?user\}\}?|<user>", re.I)
_CHOICE = re.compile(r"\{\{(?:random|pick)::?([^{}]*)\}\}", re.I)
_COMMENT = re.compile(r"\{\{(?://|comment:|hidden_key:|original)[^{}]*\}\}|^@@.*\n?", re.I | re.M)
_OTHER_MACRO = re.compile(r"\{\{([^{}:]*+)[^{}]*+\}\}")
_SPEAKER = re.compile(
    rf"^[ \t]*(?:({_USER.pattern})|{_CHARACTER.pattern})[ \t]*[:：]|<start>", re.I | re.M
)


def adopt(card: Card, id: str, age: int | None) -> tuple[Persona, list[str]]:
    """The persona, and what of the card she does not keep. Raises `SetupError`."""
    name = " ".join((card.nickname or card.name).split())[:80]
    entries = sorted(
        (each for each in card.character_book.entries if each.enabled and each.content.strip()),
        key=lambda each: each.insertion_order,
    )
    sections = [
        card.description,
        card.personality and f"Personality: {card.personality}",
        card.scenario and f"Setting: {card.scenario}",
        *(each.content for each in entries if each.constant),
    ]
    keyed = [each for each in entries if not each.constant]
    kept = list(islice(filter(_plain_keys, keyed), MAX_LORE))
    texts = [*sections, *(each.content for each in kept), card.creator_notes]
    _check_size([*texts, card.first_mes, card.mes_example, *card.alternate_greetings], name)
    story = "\n\n".join(filter(None, (_plain(section, name) for section in sections)))
    _check_adult(age, story)
    lore = [Lore(keys=_plain_keys(each), text=_plain(each.content, name)) for each in kept]
    examples = list(islice(_examples(card, name), _MAX_EXAMPLES + 1))
    persona = Persona(
        id=id,
        name=name,
        age=age,
        tags={"en": card.tags[:12]} if card.tags else {},
        bio=" ".join(_plain(card.personality or card.creator_notes, name).split())[:300] or {},
        credit=" ".join(card.creator.split())[:200],
        examples=examples[:_MAX_EXAMPLES],
        lore=lore,
        story=story,
    )
    left_behind = [
        *_lost_instructions(card),
        *_lost_examples_and_lore(card, examples, keyed, lore),
        *_lost_extras(card, _expanded(" ".join(sections), name)),
    ]
    if size(story) > MAX_STORY_BYTES:
        left_behind.append(
            f"the middle of the description, until you cut it to {MAX_STORY_BYTES:,} bytes"
        )
    return persona, left_behind


def _lost_instructions(card: Card) -> Iterator[str]:
    if card.system_prompt.strip():
        yield "system_prompt: a card may not replace her rules"
    if card.post_history_instructions.strip():
        yield "post_history_instructions: a card may not replace her rules"


def _lost_examples_and_lore(
    card: Card, examples: list[BirthExample], entries: list[BookEntry], kept: list[Lore]
) -> Iterator[str]:
    if card.first_mes:
        yield "greetings are kept as examples of her voice, but not sent"
    if "*" in card.mes_example + card.first_mes:
        yield "*actions* and narration in examples: she only texts"
    if card.mes_example.strip() and all(each.moment == "greeting" for each in examples):
        yield "mes_example: no speaker's label was found in it"
    if any(size(each.text) > 600 for each in kept):
        yield "the middle of lorebook entries over 600 bytes"
    if card.group_only_greetings:
        yield "group_only_greetings: there are no groups"
    if len(examples) > _MAX_EXAMPLES:
        yield f"examples past the first {_MAX_EXAMPLES}"
    if len(entries) > len(kept):
        yield f"lorebook entries with no plain key, or past the first {MAX_LORE}"
    if any(each.selective and each.secondary_keys for each in entries):
        yield "the lorebook's secondary keys: the first key is enough"


def _lost_extras(card: Card, expanded_story: str) -> Iterator[str]:
    if macros := {macro.lower() for macro in _OTHER_MACRO.findall(expanded_story)}:
        yield f"macros: {', '.join(sorted(macros))}"
    if len(card.assets) > 1:
        yield "assets other than the portrait"
    if extensions := [key for key, value in card.extensions.items() if value]:
        yield f"extensions: {', '.join(extensions)}"


def _check_adult(age: int | None, story: str) -> None:
    """Refuse a minor. With no `age`, the story's lowest counts: it may give others' ages too."""
    if age is None:
        age = min(ages_in(story), default=None)
    if age is not None and age < 18:
        raise SetupError(
            f"The age is given as {age}, and a persona must be an adult. If that is not the "
            "character's own age in human years, pass the right one with --age."
        )


def _check_size(texts: Iterable[str], name: str) -> None:
    """Refuse text that no SOUL.md could hold once her name is filled in."""
    text = "".join(texts)
    if size(text) > MAX_FILE_BYTES or size(_CHARACTER.sub(lambda _: name, text)) > MAX_FILE_BYTES:
        raise SetupError("The card's description, examples and lore are over the limit of 1 MB.")


def _expanded(text: str, name: str) -> str:
    """The text with the macros that we know filled in."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    text = _COMMENT.sub("", text)
    text = _USER.sub("the user", _CHARACTER.sub(lambda _: name, text))
    return _CHOICE.sub(lambda choice: re.split(r"::|(?<!\\),", choice[1])[0].strip(), text)


def _plain(text: str, name: str) -> str:
    """The text with no macros left in it."""
    return _OTHER_MACRO.sub("", _expanded(text, name)).strip()


def _plain_keys(entry: BookEntry) -> list[str]:
    """The keys that are not regular expressions. A card's are never run."""
    pattern = r"^/.*/[a-z]*$"
    if entry.use_regex:
        pattern += r"|[\\|*+?^$\[(]"
    return [key.strip() for key in entry.keys if key.strip() and not re.search(pattern, key)]


def _spoken(text: str, name: str) -> str:
    """The speech in role-play, without the narration. Where some is quoted, only that is kept."""
    text = re.sub(r"(?s)```.*?```", "", _plain(_USER.sub("you", text), name))
    quotes = [
        quote for quote in re.findall(r'["“]([^"“”]+)["”]', text) if quote[-1] in f"{END_MARKS},…~"
    ]
    speech = " ".join(quotes) or re.sub(r"\*[^*]*\*", "", text)
    return clip(" ".join(speech.replace("*", "").split()), 400)


def _examples(card: Card, name: str) -> Iterator[BirthExample]:
    for greeting in [card.first_mes, *card.alternate_greetings]:
        if said := _spoken(greeting, name):
            yield BirthExample(moment="greeting", said=said)
    text = card.mes_example.replace("\r", "\n")
    text = re.sub(rf"(?mi)^{re.escape(name)}[:：]", "{{char}}:", text)
    text = re.sub(r"(?mi)^(you|user)[:：]", "{{user}}:", text)
    text += "<START>"  # ends the last speaker's words
    heard = ""
    for label, following in pairwise(_SPEAKER.finditer(text)):
        words = _spoken(text[label.end() : following.start()], name)
        is_user = bool(label[1])
        is_hers = label[0].endswith((":", "：")) and not is_user
        if is_hers and words:
            yield BirthExample(heard=heard, said=words)
        heard = words if is_user else ""
