"""What of her words is read aloud, and in what voice."""

import re
import unicodedata

from openher_actor.prompts.manner import directions
from openher_contracts.persona import Persona
from openher_contracts.vocabulary import Signals
from openher_language.scripts import is_chinese
from openher_models.media.voices import Speech, Voice

# An action hugs its asterisks and has no digits, which sums do not.
_MARKED = re.compile(
    r"(?<![a-zA-Z\d*])[*＊](?!\s)(?P<starred>[^*＊\d\n]{1,60})(?<!\s)[*＊](?![a-zA-Z\d*])"
    r"|[（【](?P<wide>[^（）【】\da-zA-Z]{1,12})[）】]"
    r"|[(\[](?P<narrow>[^()\[\]]{1,40})[)\]]"
)
_GESTURE = re.compile(
    r"^(?:\w+ly )?(?:laugh|sigh|smil|giggl|yawn|whisper|paus|grin|wink|chuckl|nod|shrug|stretch"
    r"|blush|wav|hug|smirk|gasp|pout|sniff|cough|groan)(?:(?<!hug)e|[dg]?(?:ing|ed)|e?s)?\b"
    r"|笑|叹|嘆|哈欠|懒腰|懶腰|[点點摇搖歪挠低]头|[眨揉]眼|脸红|耸肩|挥手|[小轻]声|抱抱",
    re.IGNORECASE,
)
_NARRATION = re.compile(r"(?!always|this|yes|was|has|does)[a-z]+[^\Wsu]s \w")  # "sips her tea"
_SENTENCE_END = re.compile(r"(?:\A|[^\w\s,，、])\s*\Z|\n\s*\Z")
_EMOTICON = re.compile(r"(?<!\S)(?:<3|[:;]-?[()DP])(?!\S)")
_MAX_CHARACTERS = 1000


def spoken(text: str) -> str:
    """Her words without actions, emoticons and emoji."""
    text = _MARKED.sub(_unless_an_action, text)
    text = _EMOTICON.sub("", text).replace("**", "")
    text = "".join(character for character in text if not _is_silent(character))
    return " ".join(text.split())[:_MAX_CHARACTERS]


def _is_silent(character: str) -> bool:
    if character == "°":
        return False
    return character == "\ufe0f" or unicodedata.category(character) in ("So", "Sk", "Cf")


def _unless_an_action(marked: re.Match[str]) -> str:
    """Drop an action. The same marks hold stress and asides, as in "I do *not* agree"."""
    before = marked.string[: marked.start()]
    after = marked.string[marked.end() :].lstrip()
    words = marked["starred"] or marked["wide"] or marked["narrow"]
    runs_on = re.match(r"[a-z,.!?，。！？]", after)
    apart = not marked["narrow"] and _SENTENCE_END.search(before) and not runs_on
    if apart or _GESTURE.search(words) or _NARRATION.match(marked["starred"] or ""):
        return " "
    return marked["starred"] or marked[0]


def speech_of(text: str, persona: Persona, signals: Signals, voice: Voice) -> Speech:
    """What to ask of `voice`: her words, her own speaker, and her mood."""
    women, men = voice.cast["zh" if is_chinese(text) else "en"]
    cast = men if persona.gender.lower() in ("male", "man", "男") else women
    emotion = None
    if signals.defiance > 0.7 and signals.warmth < 0.35:
        emotion = "angry"
    elif signals.playfulness > 0.65:
        emotion = "happy"
    elif signals.playfulness < 0.4:
        emotion = "sad" if signals.vulnerability > 0.75 else "calm"
    return Speech(
        text=spoken(text),
        voice=persona.voices.get(voice.name) or cast[persona.birth_seed % len(cast)],
        manner=f"{persona.voice} {directions(signals, most=2)}".strip(),
        emotion=emotion,
        speed=round(0.85 + 0.2 * signals.playfulness + 0.1 * signals.initiative, 2),
    )
