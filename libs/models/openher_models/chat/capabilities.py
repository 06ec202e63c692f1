"""What a model can do. `survey.py` asks its server, and everything else reads this."""

from dataclasses import dataclass
from typing import Any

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
    is_small: bool | None = None  # overrules what its weights and context suggest

    @property
    def small(self) -> bool:
        """Whether it needs the short prompt, and cannot be trusted with perception or notes."""
        if self.is_small is not None:
            return self.is_small
        return self.has_few_weights or self.has_little_context

    @property
    def has_few_weights(self) -> bool:
        return self.weights is not None and self.weights < _LEAST_WEIGHTS

    @property
    def has_little_context(self) -> bool:
        return self.context is not None and self.context < _LEAST_CONTEXT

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


LOCAL = Capabilities(sees=False, one_at_a_time=True, is_small=True)  # the model on this machine
