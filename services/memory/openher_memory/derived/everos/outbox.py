"""How far EverOS has followed a conversation. The transcript is the outbox, and this its cursor."""

import re
from collections.abc import Sequence

from pydantic import AwareDatetime

from openher_contracts.base import Being, Contract, digest
from openher_contracts.memories import EverOSOutcome
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.derived.everos.client import EverOSMessage, Scope
from openher_runtime.store import Document


class Mark(Contract):
    """A place in the transcript, and the last timestamp given out up to there."""

    seq: int = 0
    milliseconds: int = 0


class Outbox(Document):
    generation: int = 0
    revision: int = 0
    # EverOS cannot delete one message, so a redaction abandons the session or the whole user.
    user: int = 0
    session: int = 0  # a new one after each flush
    abandoned: tuple[Scope, ...] = ()
    verdict: EverOSOutcome = "erased"  # on those that have been dealt with

    ever_offered: int = 0
    undeletable: int = 0  # a copy that could not be deleted may hold this far

    offered: int = 0  # EverOS may have seen this far
    added: Mark = Mark()
    flushed: Mark = Mark()
    extracted: int = 0  # its episodes may cover this far
    failures: int = 0

    gathered_at: AwareDatetime | None = None
    profile: str = ""
    episodes: tuple[str, ...] = ()
    found: tuple[str, ...] = ()  # by the last turn's search

    def scope(self, being: Being) -> Scope:
        user = digest("everos", being.key, str(self.generation), str(self.user))
        plain = re.fullmatch(r"[a-z0-9_-]{1,64}", being.persona) and "default" not in being.persona
        return Scope(
            being.persona if plain else digest(being.persona), user, f"{user}-{self.session}"
        )

    @property
    def outcome(self) -> EverOSOutcome:
        return "pending" if self.abandoned else self.verdict


def stamped(messages: Sequence[StoredMessage], after: Mark) -> tuple[list[EverOSMessage], Mark]:
    """Timestamps must rise strictly, and be the same on every try."""
    said, stamp = [], after.milliseconds
    for message in messages:
        if message.kept and message.role != "notice":
            stamp = max(round(message.at.timestamp() * 1000), stamp + 1, 10**12)
            said.append(EverOSMessage(message.role == "user", stamp, message.text))
    return said, Mark(seq=messages[-1].seq, milliseconds=stamp)


def after_redaction(outbox: Outbox, being: Being, conversation: Conversation) -> Outbox:
    """What survives is sent again: only the unflushed part, if no episode can hold the rest."""
    if outbox.revision >= conversation.revision or conversation.redaction is None:
        return outbox
    scope, from_seq = outbox.scope(being), conversation.redaction.from_seq
    stuck = conversation.redaction.from_seq <= outbox.undeletable
    outbox = outbox.but(
        revision=conversation.revision,
        verdict="unreachable, not erased" if stuck and outbox.undeletable else "erased",
    )
    if conversation.generation != outbox.generation:
        return abandoned(outbox, being).but(generation=conversation.generation, ever_offered=0)
    if from_seq <= outbox.extracted:
        return abandoned(outbox, being)
    if from_seq > outbox.offered:
        return outbox
    return outbox.but(
        session=outbox.session + 1, added=outbox.flushed, abandoned=(*outbox.abandoned, scope)
    )


def abandoned(outbox: Outbox, being: Being) -> Outbox:
    """Start again as a new user, and have the old one deleted."""
    scope = outbox.scope(being)
    return Outbox(
        **outbox.model_dump(
            include={"generation", "revision", "verdict", "undeletable", "ever_offered"}
        ),
        user=outbox.user + 1,
        abandoned=(*outbox.abandoned, scope, scope._replace(session="")),
    )


def with_episode(outbox: Outbox, being: Being, scope: Scope, through: int) -> Outbox:
    """If the session was abandoned meanwhile, the episode may hold what was redacted."""
    now = outbox.scope(being)
    if now == scope:
        return outbox.but(extracted=through)
    return abandoned(outbox, being) if now.user == scope.user else outbox
