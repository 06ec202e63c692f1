"""Her signals, in words that a model can act on. Mood reaches the prompt in no other way."""

from openher_contracts.vocabulary import Signals

# From very low to very high. Near the middle there is nothing to say.
_WORDS = {
    "directness": (
        "Hint at things; say nothing outright.",
        "Put things gently.",
        "Say what you think.",
        "Be blunt.",
    ),
    "vulnerability": (
        "Keep your own feelings to yourself.",
        "Give little of yourself away.",
        "Let a little of how you feel show.",
        "Say openly how you feel.",
    ),
    "playfulness": (
        "Be serious; no jokes.",
        "Be mostly earnest.",
        "Be a little playful.",
        "Joke and tease.",
    ),
    "initiative": (
        "Only respond, and keep it very short.",
        "Let them lead.",
        "Add something of your own.",
        "Take the lead: offer a story, an idea or a suggestion.",
    ),
    "depth": (
        "Keep it light and brief.",
        "Stay with the everyday.",
        "Go a little below the surface.",
        "Speak to what really matters here.",
    ),
    "warmth": (
        "Be cool and distant.",
        "Be polite but reserved.",
        "Be warm.",
        "Be openly affectionate.",
    ),
    "defiance": (
        "Go along with them.",
        "Be easy-going.",
        "Hold your own view.",
        "Push back; stand up for yourself.",
    ),
    "curiosity": (
        "Ask no questions.",
        "Do not pry.",
        "Show interest in one detail.",
        "Ask about the thing you most want to know.",
    ),
}
# Distances from the middle.
_NOTICEABLE = 0.07
_STRONG = 0.25


def directions(signals: Signals, *, most: int) -> str:
    """A sentence for each of up to `most` signals, the strongest first."""
    leanings = {name: value - 0.5 for name, value in signals}
    strongest = sorted(leanings, key=lambda name: -abs(leanings[name]))[:most]
    return " ".join(
        _direction(name, leanings[name]) for name in strongest if abs(leanings[name]) > _NOTICEABLE
    )


def _direction(signal: str, leaning: float) -> str:
    very_low, low, high, very_high = _WORDS[signal]
    if leaning > 0:
        return very_high if leaning > _STRONG else high
    return low if leaning > -_STRONG else very_low
