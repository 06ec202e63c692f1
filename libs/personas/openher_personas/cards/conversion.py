"""Turns a character card into a persona, and lists what was left behind."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from openher_contracts.messages import clip, size
from openher_contracts.persona import MAX_LORE, MAX_STORY_BYTES, BirthExample, Lore, Persona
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
_AS_TYPED = str.maketrans("’‘“”‐–—", "''\"\"---")
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen".split()  # noqa: SIM905
_IN_WORDS = {word: age for age, word in enumerate(_TEENS, 10)}
_IN_WORDS |= {f"十{digit}".strip(): age for age, digit in enumerate(" 一二三四五六七", 10)}
_NUMBER = rf"(\d{{1,3}}|(?<![二三四五六七八九a-z])(?:{'|'.join(sorted(_IN_WORDS, reverse=True))}))"
_AGE = re.compile(
    rf"""\bage[d"'\s:=(\[*-]{{1,8}}{_NUMBER}\b|\b{_NUMBER}[- ]?(?:(?:year|yr)s?[- ]old|y/?o)\b"""
    rf"|(?:\bis|'s) {_NUMBER}(?:[.,;](?!\d)|$)|年龄[:：\s*]{{0,5}}{_NUMBER}|{_NUMBER} ?[岁歳]",
    re.I | re.M,
)


def adopt(card: Card, id: str, age: int | None) -> tuple[Persona, list[str]]:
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
    lowest = _stated_age(story) if age is None else age
    if lowest is not None and lowest < 18:
        raise SetupError(
            f"The age is given as {lowest}, and a persona must be an adult. If that is not the "
            "character's own age in human years, pass the right one with --age."
        )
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
    macros = {name.lower() for name in _OTHER_MACRO.findall(_expanded(" ".join(sections), name))}
    losses = {
        "system_prompt: a card may not replace her rules": card.system_prompt.strip(),
        "post_history_instructions: a card may not replace her rules": (
            card.post_history_instructions.strip()
        ),
        "greetings are kept as examples of her voice, but not sent": card.first_mes,
        "*actions* and narration in examples: she only texts": "*"
        in card.mes_example + card.first_mes,
        "mes_example: no speaker's label was found in it": card.mes_example.strip()
        and all(each.moment == "greeting" for each in examples),
        "the middle of lorebook entries over 600 bytes": any(size(e.text) > 600 for e in lore),
        "group_only_greetings: there are no groups": card.group_only_greetings,
        f"examples past the first {_MAX_EXAMPLES}": len(examples) > _MAX_EXAMPLES,
        f"lorebook entries with no plain key, or past the first {MAX_LORE}": (
            len(keyed) > len(persona.lore)
        ),
        "the lorebook's secondary keys: the first key is enough": any(
            each.selective and each.secondary_keys for each in keyed
        ),
        f"macros: {', '.join(sorted(macros))}": macros,
        "assets other than the portrait": len(card.assets) > 1,
        f"extensions: {', '.join(k for k, v in card.extensions.items() if v)}": any(
            card.extensions.values()
        ),
        f"the middle of the description, until you cut it to {MAX_STORY_BYTES:,} bytes": (
            size(story) > MAX_STORY_BYTES
        ),
    }
    return persona, [loss for loss, happened in losses.items() if happened]


def _check_size(texts: Iterable[str], name: str) -> None:
    """Refuses text that no SOUL.md could hold once her name is filled in."""
    text = "".join(texts)
    if size(text) > MAX_FILE_BYTES or size(_CHARACTER.sub(lambda _: name, text)) > MAX_FILE_BYTES:
        raise SetupError("The card's description, examples and lore are over the limit of 1 MB.")


def _expanded(text: str, name: str) -> str:
    text = _COMMENT.sub("", text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))
    text = _USER.sub("the user", _CHARACTER.sub(lambda _: name, text))
    return _CHOICE.sub(lambda choice: re.split(r"::|(?<!\\),", choice[1])[0].strip(), text)


def _plain(text: str, name: str) -> str:
    return _OTHER_MACRO.sub("", _expanded(text, name)).strip()


def _plain_keys(entry: BookEntry) -> list[str]:
    """A card's regular expressions are never run."""
    pattern = r"^/.*/[a-z]*$" + r"|[\\|*+?^$\[(]" * entry.use_regex
    return [key.strip() for key in entry.keys if key.strip() and not re.search(pattern, key)]


def _stated_age(story: str) -> int | None:
    """The lowest, since a text may give other people's ages too."""
    text = unicodedata.normalize("NFKC", story).translate(_AS_TYPED)
    numbers = (next(filter(None, found.groups())).lower() for found in _AGE.finditer(text))
    return min((_IN_WORDS.get(number) or int(number) for number in numbers), default=None)


def _spoken(text: str, name: str) -> str:
    """Role-play mixes speech with narration. Where speech is quoted, only that is kept."""
    text = re.sub(r"(?s)```.*?```", "", _plain(_USER.sub("you", text), name))
    quotes = [
        quote for quote in re.findall(r'["“]([^"“”]+)["”]', text) if quote[-1] in ".,!?…~。！？"
    ]
    speech = " ".join(quotes) or re.sub(r"\*[^*]*\*", "", text)
    return clip(" ".join(speech.replace("*", "").split()), 400)


def _examples(card: Card, name: str) -> Iterator[BirthExample]:
    for greeting in [card.first_mes, *card.alternate_greetings]:
        if said := _spoken(greeting, name):
            yield BirthExample(moment="greeting", said=said)
    text = re.sub(
        rf"(?mi)^{re.escape(name)}[:：]", "{{char}}:", card.mes_example.replace("\r", "\n")
    )
    heard, text = "", re.sub(r"(?mi)^(you|user)[:：]", "{{user}}:", text) + "<START>"
    for speaker, following in pairwise(_SPEAKER.finditer(text)):
        line = _spoken(text[speaker.end() : following.start()], name)
        if speaker[0].endswith((":", "：")) and not speaker[1] and line:
            yield BirthExample(heard=heard, said=line)
        heard = line if speaker[1] else ""
