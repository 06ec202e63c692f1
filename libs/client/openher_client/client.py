"""The HTTP calls."""

import secrets
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic_core import to_jsonable_python

from openher_client.conversation import Conversation, Refused, converse
from openher_contracts.frames import Error
from openher_contracts.insight import Abilities
from openher_contracts.memories import Imported, Memories, Memory, PastMessage
from openher_contracts.messages import Message, Messages, Reply
from openher_contracts.persona import PersonaCard, Personas
from openher_contracts.profile import Profile
from openher_contracts.reminders import Reminder, Reminders
from openher_contracts.vocabulary import BeingState


class Client:
    """One user's access to a gateway.

    It sets no time limit: the server has its own, and an import takes minutes.
    """

    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._token = token
        headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx.AsyncClient(base_url=url, headers=headers, timeout=None, trust_env=False)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    def converse(
        self,
        persona: str,
        *,
        timezone: str | None = None,
        after: int | None = None,
        revision: int | None = None,
    ) -> AbstractAsyncContextManager[Conversation]:
        return converse(
            self._url, self._token, persona, timezone=timezone, after=after, revision=revision
        )

    async def personas(self) -> list[PersonaCard]:
        return Personas.model_validate(await self.call("GET", "personas")).personas

    async def abilities(self) -> Abilities:
        """What this installation can do. Its `status` says whether the model can answer yet."""
        return Abilities.model_validate(await self.call("GET", "abilities"))

    async def state(self, persona: str) -> BeingState:
        return BeingState.model_validate(await self.call("GET", "beings", persona))

    async def say(self, persona: str, text: str, *, id: str | None = None) -> Reply:
        """Send a message and wait for her reply. Give the same `id` again to retry."""
        body = {"id": id or secrets.token_hex(8), "text": text}
        return Reply.model_validate(
            await self.call("POST", "beings", persona, "messages", json=body)
        )

    async def messages(self, persona: str, *, after: int = 0, limit: int = 200) -> list[Message]:
        page = {"after": after, "limit": limit}
        found = await self.call("GET", "beings", persona, "messages", params=page)
        return Messages.model_validate(found).messages

    async def memories(self, persona: str, query: str = "") -> list[Memory]:
        found = await self.call("GET", "beings", persona, "memories", params={"q": query})
        return list(Memories.model_validate(found).memories)

    async def keep(self, persona: str, text: str) -> Memory:
        """Tell her something that she is to have in view until it is forgotten."""
        kept = await self.call("POST", "beings", persona, "memories", json={"text": text})
        return Memory.model_validate(kept)

    async def reminders(self, persona: str) -> list[Reminder]:
        found = await self.call("GET", "beings", persona, "reminders")
        return list(Reminders.model_validate(found).reminders)

    async def remind(self, persona: str, text: str, at: datetime) -> Reminder:
        body = {"text": text, "at": at.isoformat()}
        return Reminder.model_validate(
            await self.call("POST", "beings", persona, "reminders", json=body)
        )

    async def import_history(self, persona: str, messages: Iterable[PastMessage]) -> Imported:
        body = {"messages": to_jsonable_python(list(messages))}
        return Imported.model_validate(
            await self.call("POST", "beings", persona, "history", json=body)
        )

    async def import_sillytavern(self, persona: str, chat: bytes) -> Imported:
        """Import a SillyTavern `.jsonl` file. The answer says what was left out or changed."""
        return Imported.model_validate(
            await self.call("POST", "beings", persona, "history", "sillytavern", content=chat)
        )

    async def profile(self, **changes: Any) -> Profile:
        """Apply any changes to the user's settings, and return the settings."""
        body = to_jsonable_python(changes) or None
        return Profile.model_validate(await self.call("PATCH" if body else "GET", "me", json=body))

    async def call(self, method: str, *path: str, **options: Any) -> Any:
        """Make any call under `/v1`, by the parts of its path. `options` go to httpx."""
        parts = "/".join(quote(part, safe="").replace(".", "%2E") for part in path)
        response = await self._http.request(method, f"/v1/{parts}", **options)
        kind = response.headers.get("content-type", "")
        if kind == "application/problem+json":
            problem = response.json()
            raise Refused(Error(message=problem["detail"], **problem))
        response.raise_for_status()
        return response.json() if kind == "application/json" else response.content
