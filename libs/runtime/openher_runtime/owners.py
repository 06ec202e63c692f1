"""Carries a `Forget` or an `Export` to every service that keeps data about a being."""

from typing import Any

from pydantic_core import from_json

from openher_contracts.base import Being
from openher_contracts.bus.commands import Forget
from openher_contracts.bus.queries import Export
from openher_contracts.services import SERVICES, Service
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import UnreadableState
from openher_runtime.schedule import Schedule
from openher_runtime.store import Document, Documents, Store

_OWNERS = [service for service in SERVICES.values() if service.documents]


class DataOwners:
    """A service that is switched off cannot answer, so what it left is reached in the store."""

    def __init__(self, bus: Bus, store: Store, clock: Clock, off: tuple[str, ...]) -> None:
        self._bus = bus
        self._store = store
        self._clock = clock
        self._off = off

    async def forget(self, order: Forget, *, sender: str) -> None:
        """Have each owner carry out `order`, except the sender, who sees to its own data."""
        for owner in _OWNERS:
            if owner.name in self._off:
                if order.is_start_over:
                    await self._erase_left_by(owner, order.being)
            elif owner.name != sender:
                await self._bus.request(order, to=owner.name)

    async def export(self, being: Being) -> dict[str, Any]:
        """Return every owner's part of a being's export, as one JSON object."""
        parts: dict[str, Any] = {}
        for owner in _OWNERS:
            if owner.name in self._off:
                parts |= {kind: await self._read(kind, being) for kind in owner.documents}
            else:
                parts |= (await self._bus.request(Export(being=being), to=owner.name)).parts
        return parts

    async def _erase_left_by(self, owner: Service, being: Being) -> None:
        for kind in owner.documents:
            await Documents(self._store, kind, Document).delete(being.key)
        for name in owner.schedules:
            await Schedule(self._store, self._clock, name).cancel(being)

    async def _read(self, kind: str, being: Being) -> Any:
        key = f"{kind}:{being.key}"
        stored = await self._store.get(key)
        try:
            return from_json(stored.data) if stored else None
        except ValueError:
            raise UnreadableState(f"{key} is damaged") from None
