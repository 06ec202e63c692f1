"""Remarks on names that look meant for us, but that we do not read.

Any of them may be another program's, so none stops the start. No value is ever quoted.
"""

import re
from collections.abc import Collection
from difflib import get_close_matches

from openher_runtime.misspelling import is_misspelling

_PREFIX = "OPENHER_"
# Kubernetes sets these for each Service whose name begins with ours.
_SERVICE_LINK = re.compile(r"OPENHER_(\w+_)?(PORT(_\d+_\w+)?|SERVICE_(HOST|PORT\w*))")
_FLAGS = {"OPENHER_HOST": "--host", "OPENHER_PORT": "--port"}
_KEYS_BY_OTHER_NAMES = {
    "ANTHROPIC_API_KEY": r"(ANTHROPIC|CLAUDE)_(API_|AUTH_)?(KEY|TOKEN)",
    "GEMINI_API_KEY": r"GEMINI_(API_)?(KEY|TOKEN)|GOOGLE_(AI_|GENAI_|GENERATIVE_AI_)?API_KEY",
    "OPENAI_API_KEY": r"(OPENAI|CHATGPT|GPT)_(API_|SECRET_)?(KEY|TOKEN)",
    "DASHSCOPE_API_KEY": r"(DASHSCOPE|QWEN|ALIBABA|BAILIAN)_(API_)?KEY",
    "MOONSHOT_API_KEY": r"(MOONSHOT|KIMI)_(API_)?KEY",
    "STEPFUN_API_KEY": r"(STEPFUN|STEP)_(API_)?KEY",
    "MINIMAX_API_KEY": r"MINIMAX_KEY",
}
_COMPATIBLE_KEY = re.compile(r"(OPENROUTER|DEEPSEEK|GROQ|MISTRAL|TOGETHER|XAI|LLM)_API_KEY|API_KEY")
_SETTINGS_BY_OTHER_NAMES = {
    "OPENAI_BASE_URL": r"OPENAI_(API_BASE(_URL)?|(API_)?URL)",
    "OLLAMA_BASE_URL": r"OLLAMA_(HOST|URL|API_BASE)",
    "DEFAULT_MODEL": r"((OPENHER|OPENAI|OLLAMA|GEMINI|CLAUDE|ANTHROPIC|LLM)_)?MODEL(_NAME)?",
    "DEFAULT_PROVIDER": r"((OPENHER|LLM|MODEL)_)?PROVIDER",
    "EVERMEMOS_BASE_URL": r"EVEROS_(BASE_)?URL",
    "EVERMEMOS_API_KEY": r"EVEROS_API_KEY",
}
# Libraries read these, and know nothing of `.env`.
_ENVIRONMENT_ONLY = re.compile(r"HF_(ENDPOINT|HOME|HUB_\w+|TOKEN)|XDG_CACHE_HOME|HTTPS?_PROXY")


def remarks_on_names(
    lines: dict[str, int], environment: Collection[str], settings: Collection[str]
) -> list[str]:
    """`lines` has the line of each name in `.env`. All names are in capitals, and have values."""
    given = {*lines, *environment}
    unset = [name for name in settings if name not in given]
    keyless = not given.intersection([*_KEYS_BY_OTHER_NAMES, "MINIMAX_LLM_API_KEY"])
    keyless = keyless and "OPENAI_BASE_URL" not in given
    remarks = []
    for name in sorted(given.difference(settings)):
        if name in lines:
            place = f"Line {lines[name]} of .env"
            advice = _for_the_file(name, unset, exported=name in environment)
        else:
            place = "The environment"
            advice = _for_a_slip(name, unset)
        if advice is None and keyless:
            advice = _for_a_key(name, is_in_file=name in lines)
        is_service_link = name not in lines and _SERVICE_LINK.fullmatch(name)
        if advice is None and name.startswith(_PREFIX) and not is_service_link:
            advice = _for_our_prefix(name, settings)
        if advice:
            remarks.append(f"{place} sets {name}, which OpenHer does not read. {advice}")
    return remarks


def _for_a_slip(name: str, unset: Collection[str]) -> str | None:
    return _did_you_mean([meant for meant in unset if is_misspelling(name, meant)])


def _for_the_file(name: str, unset: Collection[str], *, exported: bool) -> str | None:
    """More is suspect in `.env` than in the environment, which every program shares."""
    if _for_a_slip(name, unset):
        return ""  # `load` refuses it
    if _ENVIRONMENT_ONLY.fullmatch(name) and not exported:
        return "It works only in the environment: export it in your shell."
    meant = [*_matching(name, _SETTINGS_BY_OTHER_NAMES), _PREFIX + name]
    return _did_you_mean([each for each in meant if each in unset])


def _for_a_key(name: str, *, is_in_file: bool) -> str | None:
    if _COMPATIBLE_KEY.fullmatch(name):
        return (
            "Name a key after its provider, as in ANTHROPIC_API_KEY. For any other Chat "
            "Completions server, set OPENAI_BASE_URL and OPENAI_API_KEY."
        )
    meant = _matching(name, _KEYS_BY_OTHER_NAMES)
    if is_in_file:
        meant += get_close_matches(name, _KEYS_BY_OTHER_NAMES, cutoff=0.85)
    return _did_you_mean(meant)


def _for_our_prefix(name: str, settings: Collection[str]) -> str:
    if name in _FLAGS:
        return f"Use {_FLAGS[name]}."
    by_stem = {each.removeprefix(_PREFIX): each for each in settings}
    close = get_close_matches(name.removeprefix(_PREFIX), by_stem, cutoff=0.7)
    return _did_you_mean([by_stem[stem] for stem in close]) or "It is no setting of this release."


def _matching(name: str, patterns: dict[str, str]) -> list[str]:
    return [meant for meant, pattern in patterns.items() if re.fullmatch(pattern, name)]


def _did_you_mean(names: list[str]) -> str | None:
    return f"Did you mean {names[0]}?" if names else None
