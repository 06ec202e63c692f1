"""Prints what each check found, with nothing in it that would not do in a public bug report."""

import re
from collections.abc import Awaitable, Iterator
from pathlib import Path

from pydantic import AnyUrl, SecretStr
from pydantic_settings import BaseSettings

from openher_cli.printable import printable
from openher_models.chat.types import ModelError
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.logs import without_credentials

_MAX_DETAIL = 400
# What providers quote in their errors: all or part of a key, an account, an e-mail address.
_PRIVATE = re.compile(
    r"\b(?:sk|ak|gsk|org|proj|user|acct)[-_][\w*.-]{8,}|\bAIza[\w-]+|[\w-]{2,}\*{3,}[\w*-]*"
    r"|\bprojects?(?:/|_number:| )\d{6,}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|[\w.+-]+@[\w-]+\.[\w.-]+|\b(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{32,}\b",
    re.IGNORECASE,
)


class Concern(Exception):
    """A part works, but not as well as it should."""


class Report:
    """A check returns what it found, or raises an error that says what to fix."""

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self.has_failures = False

    def hide_secrets_of(self, settings: BaseSettings) -> None:
        self._secrets = sorted([*self._secrets, *_secrets_in(settings)], key=len, reverse=True)

    async def check(self, name: str, finding: Awaitable[str], *, of: str = "") -> None:
        """`of` is the model that is tried, which a provider's error does not name."""
        try:
            self.line("ok", name, await finding)
        except Concern as concern:
            self.line("warn", name, str(concern))
        except ModelError as error:
            self.fail(name, error, of=of)
        except (SetupError, Unavailable, OSError) as error:
            self.fail(name, error)

    def fail(self, name: str, error: Exception, *, of: str = "") -> None:
        self.has_failures = True
        detail = self._without_secrets(" ".join(getattr(error, "detail", "").split()))
        self.line("FAIL", name, f"{of}\n{error}\n{_PRIVATE.sub('[private]', detail)[:_MAX_DETAIL]}")

    def line(self, verdict: str, name: str, text: str) -> None:
        text = printable(self._without_secrets(text)).strip()
        if len(home := str(Path.home())) > 1:
            text = re.sub(rf"{re.escape(home)}\b", "~", text)
        head = f"{verdict:6}{name:14}"
        print(head + text.replace("\n", "\n" + " " * len(head)), flush=True)

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return without_credentials(text)


def _secrets_in(settings: BaseSettings) -> Iterator[str]:
    """Keys, and what may be one in an address. A word as short as "ollama" is only a filler."""
    for _, value in settings:
        found: list[str | None] = []
        if isinstance(value, SecretStr):
            found = [value.get_secret_value()]
        elif isinstance(value, AnyUrl):
            found = [value.password, *(each for _, each in value.query_params())]
        yield from (each for each in found if each and len(each) > len("ollama"))
