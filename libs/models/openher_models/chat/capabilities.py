"""What a model can do. `survey.py` asks its server, and everything else reads this."""

from dataclasses import dataclass
from typing import Any, Literal

Purpose = Literal["reply", "critic", "notes"]

# A model with fewer weights, or less context, cannot be given the full prompt.
_LEAST_WEIGHTS = 5e9
_LEAST_CONTEXT = 6000


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """The defaults are those of a large hosted model, and hold wherever a server does not say."""

    sees: bool = True  # takes pictures
    schemas: bool = True  # can be held to a JSON Schema
    thinks: bool = False  # is known to think unless stopped
    thinking_off: dict[str, Any] | None = None  # the parameters known to stop that
    weights: float | None = None
    context: int | None = None  # in tokens
    one_at_a_time: bool = False  # its server has other calls wait
    cached_from: int | None = None  # the fewest tokens of a prompt that its provider discounts
    is_local: bool = False  # the one that OpenHer runs itself
    prompt: Literal["small", "full"] | None = None  # the owner's choice

    @property
    def is_weak(self) -> bool:
        """Whether it cannot be trusted with perception or notes."""
        has_few_weights = self.weights is not None and self.weights < _LEAST_WEIGHTS
        return self.is_local or (has_few_weights and self.prompt != "full")

    @property
    def small(self) -> bool:
        """Whether her replies need the short prompt."""
        return self.prompt == "small" or not self.is_up_to("reply")

    def is_up_to(self, purpose: Purpose) -> bool:
        """Whether it can take the full prompt for that purpose. The critic's is short."""
        has_room = self.context is None or self.context >= _LEAST_CONTEXT or self.prompt == "full"
        return not self.is_weak and (has_room or purpose == "critic")

    def summary(self) -> str:
        traits = [
            self.weights and f"{self.weights / 1e9:.3g}B weights",
            self.context and f"a context of {self.context:,}",
            "takes pictures" if self.sees else "text only",
            self.thinks and "can think",
            not self.schemas and "no schemas",
            self.one_at_a_time and "one call at a time",
            "the small prompt" if self.small else "the full prompt",
        ]
        return ", ".join(each for each in traits if isinstance(each, str))


LOCAL = Capabilities(sees=False, one_at_a_time=True, is_local=True)
