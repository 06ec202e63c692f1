"""Her signals, in words that a model can act on. Mood reaches the prompt in no other way.

Her manner already says what she is always like, so these words fit any persona. What she lacks by
nature is not said again, or it would drown each small step by which a reserved one thaws.
"""

from collections.abc import Collection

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
        "Say little of how you feel.",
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
        "Keep it short.",
        "Add something of your own.",
        "Take the lead: offer a story or an idea.",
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
        "Where you disagree, push back and stand your ground.",
    ),
    "curiosity": (
        "Ask no questions.",
        "Do not pry.",
        "Show interest in one detail.",
        "If they are open to it, ask what you most want to know.",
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
    "low": _LIGHT | {"initiative high"},
    "grave": _LIGHT | {"warmth low", "directness high", "defiance high", "initiative high"},
}
_NOT_FOR_WRITING_FIRST = {
    *("initiative low", "initiative high", "curiosity low", "curiosity high"),
    *("warmth low", "defiance low", "defiance high"),
}
_NOT_FOR_A_GOODBYE = {"initiative high", "curiosity high", "warmth low", "directness high"}
_NOT_WITH_A_SUBJECT = {"initiative low", "curiosity low"}
_GRAVITY: dict[Gravity, str] = {
    "low": "This is no moment for jokes.",
    "grave": "They are going through a heavy time. Be gentle, and joke only if they do.",
}


def mood_of(event: TurnFelt, *, most: int, has_subject: bool = False) -> str:
    """Her directions for a turn. With `has_subject`, her prompt asks her to bring one up."""
    barred = _NOT_WITH_A_SUBJECT if has_subject else set()
    if event.turn.cause != "message":
        barred = _NOT_FOR_WRITING_FIRST
    elif "leaving" in event.context.cues:
        barred = _NOT_FOR_A_GOODBYE
    return directions(event.state.signals, event.usual, event.gravity, most=most, without=barred)


def directions(
    signals: Signals,
    usual: Signals = _MIDDLE,
    gravity: Gravity | None = None,
    *,
    most: int,
    without: Collection[str] = (),
) -> str:
    """A sentence for each of up to `most` signals, the strongest first, after any on the moment."""
    leanings = {name: _leaning(value, getattr(usual, name)) for name, value in signals}
    # What has moved from her usual goes before what is always so.
    strengths = {
        name: abs(leanings[name]) + abs(value - getattr(usual, name)) for name, value in signals
    }
    barred = {*without, *(_OUT_OF_PLACE[gravity] if gravity else ())}
    sentences = []
    for name in sorted(leanings, key=lambda name: -strengths[name]):
        lean = f"{name} {'high' if leanings[name] > 0 else 'low'}"
        if abs(leanings[name]) > _NOTICEABLE and lean not in barred:
            sentences.append(_direction(name, leanings[name]))
            barred.update(*(pair for pair in _AT_ODDS if lean in pair))
    opening = [_GRAVITY[gravity]] if gravity else []
    return " ".join([*opening, *sentences[:most]])


def _leaning(value: float, usual: float) -> float:
    """A signal that is usually low is high sooner, and low only below that usual."""
    floor = min(usual, 0.5)
    return min(value - floor, 0) + max(value - (floor + 0.5) / 2, 0)


def _direction(signal: str, leaning: float) -> str:
    very_low, low, high, very_high = _WORDS[signal]
    if leaning > 0:
        return very_high if leaning > _STRONG else high
    return low if leaning > -_STRONG else very_low
