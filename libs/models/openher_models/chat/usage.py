"""Counts the tokens that providers say they have charged for."""

from openher_models.chat.types import Usage
from openher_models.chat.wires import Json
from openher_runtime import metrics

# The figures that add up to each kind, by provider. Claude leaves cached tokens out of its input,
# and Gemini leaves thoughts out of its output.
_KINDS = {
    "input": [
        ["prompt_tokens"],
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
        ["promptTokenCount"],
        ["prompt_eval_count"],
    ],
    "output": [
        ["completion_tokens"],
        ["output_tokens"],
        ["candidatesTokenCount", "thoughtsTokenCount"],
        ["eval_count"],
    ],
    "cached": [
        ["cached_tokens"],
        ["cache_read_input_tokens"],
        ["cachedContentTokenCount"],
        ["prompt_cache_hit_tokens"],
    ],
    "cache_write": [["cache_write_tokens"], ["cache_creation_input_tokens"]],
}


def usage_in(event: Json) -> Json:
    """The token counts in an event. They are running totals, so later ones replace them."""
    report = _report(event)
    if not report:
        return {}
    return {name: tokens for name, tokens in report.items() if isinstance(tokens, int)}


def _report(event: Json) -> Json:
    for holder in (event, event.get("message"), *(event.get("choices") or ())[:1]):
        if isinstance(holder, dict) and (usage := holder.get("usage")):
            return {**usage, **(usage.get("prompt_tokens_details") or {})}
    if gemini_usage := event.get("usageMetadata"):
        return dict(gemini_usage)
    return event if event.get("done") else {}  # Ollama's last event


def counted(figures: Json, labels: dict[str, str]) -> Usage:
    """One request's tokens, which are added to the metric."""
    usage = {}
    for kind, providers in _KINDS.items():
        totals = (sum(figures.get(name, 0) for name in names) for names in providers)
        if tokens := next((total for total in totals if total > 0), None):
            metrics.MODEL_TOKENS.add(tokens, labels | {"kind": kind})
            usage[kind] = tokens
    return Usage(**usage)
