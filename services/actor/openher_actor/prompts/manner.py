"""Her signals, in words that a model can act on. Mood reaches the prompt in no other way.

Her manner already says what she is always like. So a signal is measured from halfway between the
middle and her own usual, and its words fit any persona.
"""

from openher_contracts.bus.events import TurnFelt
from openher_contracts.vocabulary import Gravity, Signals

# From very low to very high. Near the middle there is nothing to say.
_WORDS = {
    "directness": (
        "Hint at things more than you say them.",
        "Put things gently.",
        "Say what you think.",
        "Be blunt.",
    ),
    "vulnerability": (
        "Keep your own feelings to yourself.",
        "Give little of yourself away.",
        "Let a little of how you feel show.",
        "Let more of how you feel show than you usually do.",
    ),
    "playfulness": (
        "Be more serious than usual.",
        "Keep any humour slight.",
        "Be a little playful.",
        "Joke and tease.",
    ),
    "initiative": (
        "Only respond, and keep it very short.",
        "Keep it short, and start no new subject.",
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
_MIDDLE = Signals.of([0.5] * len(_WORDS))
# Distances from her middle.
_NOTICEABLE = 0.07
_STRONG = 0.25

# A lean is a signal and its side. Of two that pull against each other, the stronger is said.
_AT_ODDS = [
    {"initiative low", "curiosity high"},
    {"initiative low", "vulnerability high"},
    {"initiative high", "warmth low"},
    {"warmth high", "vulnerability low"},
    {"warmth low", "vulnerability high"},
    {"depth low", "vulnerability high"},
    {"depth low", "playfulness low"},
    {"directness high", "defiance low"},
    {"directness low", "defiance high"},
]
_LIGHT = {"playfulness high", "playfulness low", "depth low", "defiance low"}
_OUT_OF_PLACE: dict[Gravity, set[str]] = {
    "low": _LIGHT,
    "grave": _LIGHT | {"warmth low", "directness high", "defiance high", "initiative high"},
}
_NOT_FOR_WRITING_FIRST = {
    "initiative low",
    "warmth low",
    "defiance low",
    "defiance high",
    "curiosity high",
}
_GRAVITY: dict[Gravity, str] = {
    "low": "This is no moment for jokes.",
    "grave": "They are going through a heavy time. Be gentle, and joke only if they do.",
}


def mood_of(event: TurnFelt, *, most: int) -> str:
    is_unasked = event.turn.cause != "message"
    return directions(
        event.state.signals, event.usual, event.gravity, most=most, is_unasked=is_unasked
    )


def directions(
    signals: Signals,
    usual: Signals = _MIDDLE,
    gravity: Gravity | None = None,
    *,
    most: int,
    is_unasked: bool = False,
) -> str:
    """A sentence for each of up to `most` signals, the strongest first, after any on the moment."""
    leanings = {name: value - (0.5 + getattr(usual, name)) / 2 for name, value in signals}
    barred = set(_OUT_OF_PLACE[gravity] if gravity else ())
    if is_unasked:
        barred |= _NOT_FOR_WRITING_FIRST
    sentences = []
    for name in sorted(leanings, key=lambda name: -abs(leanings[name])):
        lean = f"{name} {'high' if leanings[name] > 0 else 'low'}"
        if abs(leanings[name]) > _NOTICEABLE and lean not in barred:
            sentences.append(_direction(name, leanings[name]))
            barred.update(*(pair for pair in _AT_ODDS if lean in pair))
    opening = [_GRAVITY[gravity]] if gravity else []
    return " ".join([*opening, *sentences[:most]])


def _direction(signal: str, leaning: float) -> str:
    very_low, low, high, very_high = _WORDS[signal]
    if leaning > 0:
        return very_high if leaning > _STRONG else high
    return low if leaning > -_STRONG else very_low
