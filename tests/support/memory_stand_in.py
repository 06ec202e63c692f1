"""Answers the gateway's requests in place of the other services, on the test broker."""

from collections import defaultdict

from openher_contracts.bus.commands import StartOver, StoreUpload
from openher_contracts.bus.queries import (
    Export,
    Exported,
    ExportedPage,
    ExportMessages,
    FindReply,
    FoundReply,
    Page,
    ReadFile,
    ReadMessages,
    ReadState,
    ReadStatus,
    Status,
)
from openher_contracts.bus.requests import Done
from openher_contracts.memories import Forgotten
from openher_contracts.messages import Message
from openher_contracts.services import SERVICES
from openher_contracts.vocabulary import BeingState, Drives, Relationship, Signals
from openher_runtime.errors import Declined
from tests.support.system import START

STATE = BeingState(
    signals=dict.fromkeys(Signals.model_fields, 0.5),
    drives=dict.fromkeys(Drives.model_fields, 0.5),
    relationship=Relationship(),
)


class MemoryStandIn:
    def __init__(self):
        self.messages = defaultdict(list)  # by persona; a deleted one is None
        self.files = {}  # by message id
        self.everos = {}  # by persona: the outcome of starting over, or an error to raise
        self.started_over = []

    def add(self, being, role="user", **fields):
        messages = self.messages[being.persona]
        seq = len(messages) + 1
        fields = {"id": f"m{seq}", "text": "hello"} | fields
        messages.append(Message(seq=seq, role=role, at=START, **fields))
        return messages[-1]

    def delete(self, being, seqs):
        for seq in seqs:
            self.messages[being.persona][seq - 1] = None

    async def serve(self, bus):
        await bus.stand_in(
            "memory",
            self._status,
            self._read_messages,
            self._export_messages,
            self._find_reply,
            self._read_file,
            self._store_upload,
            self._start_over,
            _exporting(facts=[]),
        )
        await bus.stand_in("genome", _read_state, _exporting(genome=None))
        for owner in SERVICES.values():
            if owner.documents and owner.name not in ("memory", "genome"):
                await bus.stand_in(owner.name, _exporting())

    async def _status(self, query: ReadStatus):
        seq = len(self.messages[query.being.persona])
        return Status(seq=seq, generation=0, revision=0, typing=False, errors=(), relationship={})

    async def _read_messages(self, query: ReadMessages):
        return self._page(query.being, query.after, query.limit)

    async def _export_messages(self, query: ExportMessages):
        page = self._page(query.being, query.after, limit=2)
        return ExportedPage.model_validate(page.model_dump())

    def _page(self, being, after, limit):
        messages = self.messages[being.persona]
        through = min(after + limit, len(messages))
        kept = [each for each in messages[after:through] if each]
        return Page(messages=kept, through=through, more=through < len(messages))

    async def _find_reply(self, query: FindReply):
        messages = self.messages[query.being.persona]
        replies = (each for each in messages if each and query.id in each.reply_to)
        return FoundReply(message=next(replies, None))

    async def _read_file(self, query: ReadFile):
        if query.id not in self.files:
            raise Declined("not_found", "There is no such file.")
        return self.files[query.id]

    async def _store_upload(self, command: StoreUpload):
        self.files[command.id] = command.file
        return Done()

    async def _start_over(self, command: StartOver):
        outcome = self.everos.get(command.being.persona, "not used")
        if isinstance(outcome, Exception):
            raise outcome
        self.started_over.append(command)
        return Forgotten(everos=outcome)


async def _read_state(_: ReadState):
    return STATE


def _exporting(**parts):
    async def export(_: Export):
        return Exported(parts=parts)

    return export
