"""The hosted providers, and the model names that they have retired."""

from dataclasses import dataclass, replace
from datetime import date
from fnmatch import fnmatchcase
from typing import NamedTuple

from openher_models.chat import parameters
from openher_models.chat.wires import Wire, claude, gemini, ollama, openai


@dataclass(frozen=True, slots=True)
class Provider:
    title: str
    prefix: str  # of its `_API_KEY` and `_BASE_URL` settings
    base_url: str
    default_model: str
    wire: Wire
    rules: parameters.Rules
    timeout: float = 30  # the seconds for which it may be silent
    china_url: str | None = None


# With no provider named, the first whose key is set is used.
PROVIDERS = {
    "gemini": Provider(
        "Gemini",
        "GEMINI",
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini-3.5-flash-lite",
        gemini.WIRE,
        parameters.gemini,
    ),
    "claude": Provider(
        "Claude",
        "ANTHROPIC",
        "https://api.anthropic.com/v1",
        "claude-haiku-5-5",
        claude.WIRE,
        parameters.claude,
    ),
    "dashscope": Provider(
        "Qwen",
        "DASHSCOPE",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "qwen3.8-flash",
        openai.WIRE,
        parameters.dashscope,
        china_url="https://dashscope.aliyuncs.com/compatible-mode/v1",
    ),
    "openai": Provider(
        "OpenAI",
        "OPENAI",
        "https://api.openai.com/v1",
        "gpt-5.4-mini",
        openai.WIRE,
        parameters.openai,
    ),
    "minimax": Provider(
        "MiniMax",
        "MINIMAX",
        "https://api.minimax.io/v1",
        "MiniMax-M3",
        openai.WIRE,
        parameters.minimax,
        china_url="https://api.minimaxi.com/v1",
    ),
    "moonshot": Provider(
        "Moonshot",
        "MOONSHOT",
        "https://api.moonshot.ai/v1",
        "kimi-k2.6",
        openai.WIRE,
        parameters.moonshot,
        china_url="https://api.moonshot.cn/v1",
    ),
    "stepfun": Provider(
        "StepFun",
        "STEPFUN",
        "https://api.stepfun.ai/v1",
        "step-3.7-flash",
        openai.WIRE,
        parameters.stepfun,
        china_url="https://api.stepfun.com/v1",
    ),
    "ollama": Provider(
        "Ollama",
        "OLLAMA",
        "http://localhost:11434",
        "",
        ollama.WIRE,
        parameters.ollama,
        timeout=120,
    ),
}
COMPATIBLE = replace(
    PROVIDERS["openai"], title="the server at OPENAI_BASE_URL", rules=parameters.compatible
)

# A pattern of names, the day on which they stop working, and their successor.
_RETIRED = [
    ("gemini-3.1-flash-lite-preview", date(2026, 5, 25), "gemini-3.5-flash-lite"),
    ("gemini-3.1-flash-lite", date(2027, 5, 7), "gemini-3.5-flash-lite"),
    ("moonshot-v1-*", date(2026, 8, 31), "kimi-k2.6"),
    ("kimi-k2.5", date(2026, 8, 31), "kimi-k2.6"),
    ("qwen3-max", date(2026, 10, 10), "qwen3.8-flash"),
    ("qwen-flash*", date(2027, 3, 1), "qwen3.8-flash"),
    ("qwen-plus", date(2027, 3, 1), "qwen3.8-flash"),
    ("gpt-4o", date(2027, 1, 14), "gpt-5.4-mini"),
]


class Retirement(NamedTuple):
    has_passed: bool
    advice: str


def retirement(model: str, today: date) -> Retirement | None:
    """What to tell the user of a model that has an end date."""
    for pattern, ends, successor in _RETIRED:
        if fnmatchcase(model.lower(), pattern):
            has_passed = today >= ends
            verb = "was retired" if has_passed else "retires"
            advice = f"{model} {verb} on {ends}. Set DEFAULT_MODEL={successor}."
            return Retirement(has_passed, advice)
    return None
