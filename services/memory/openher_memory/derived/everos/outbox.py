"""How far EverOS has followed a conversation, and what a redaction does to its copy. Pure.

The transcript is the queue of what is to be sent, so `Outbox` holds only positions in it.
EverOS cannot delete one message. A redaction therefore abandons the session or the whole user,
and what survives is sent again under a new name.
"""

import re
from collections.abc import Sequence

from pydantic import AwareDatetime

from openher_contracts.base import Being, Contract, digest
from openher_contracts.memories import EverOSOutcome
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.derived.everos.client import EverOSMessage, Scope
from openher_runtime.store import Document

_PLAIN_NAME = re.compile(r"[a-z0-9_-]{1,64}")
_MIN_MILLISECONDS = 10**12  # the least that has thirteen digits


class Mark(Contract):
    """A place in the transcript, and the last timestamp given out up to there."""

    seq: int = 0
    milliseconds: int = 0


class Outbox(Document):
    generation: int = 0  # the conversation's
    revision: int = 0  # the conversation's, as last followed
    user: int = 0  # rises when the user is abandoned
    session: int = 0  # rises when the session is abandoned or flushed
    abandoned: tuple[Scope, ...] = ()  # still to be deleted
    verdict: EverOSOutcome = "erased"  # on those that have been dealt with

    # Seqs, which outlive an abandoned user.
    ever_offered: int = 0  # EverOS may have seen this far, under any name
    undeletable: int = 0  # a copy that could not be deleted may hold this far

    offered: int = 0  # EverOS may have seen this far
    added: Mark = Mark()  # it has confirmed this far
    flushed: Mark = Mark()  # the session starts after this
    extracted: int = 0  # its episodes may cover this far
    failures: int = 0  # in a row

    # What has come back from EverOS, for prompts.
    gathered_at: AwareDatetime | None = None
    profile: str = ""
    episodes: tuple[str, ...] = ()
    found: tuple[str, ...] = ()  # by the last turn's search

    def scope(self, being: Being) -> Scope:
        """Where the being's messages go at present."""
        persona = being.persona
        is_plain = _PLAIN_NAME.fullmatch(persona) and "default" not in persona
        project = persona if is_plain else digest(persona)
        user = digest("everos", being.key, str(self.generation), str(self.user))
        return Scope(project, user, session=f"{user}-{self.session}")

    @property
    def outcome(self) -> EverOSOutcome:
        """What has become of EverOS's copy of the text that was last removed."""
        return "pending" if self.abandoned else self.verdict


def with_timestamps(
    messages: Sequence[StoredMessage], after: Mark
) -> tuple[list[EverOSMessage], Mark]:
    """The messages as EverOS gets them, and the mark at their end.

    Timestamps must rise strictly, and be the same on every try.
    """
    outgoing = []
    milliseconds = after.milliseconds
    for message in messages:
        if message.kept and message.role != "notice":
            sent_at = round(message.at.timestamp() * 1000)
            milliseconds = max(sent_at, milliseconds + 1, _MIN_MILLISECONDS)
            from_user = message.role == "user"
            outgoing.append(EverOSMessage(from_user, milliseconds, message.text))
    return outgoing, Mark(seq=messages[-1].seq, milliseconds=milliseconds)


def after_redaction(outbox: Outbox, being: Being, conversation: Conversation) -> Outbox:
    """Abandon the least that may hold the redacted text: nothing, the session, or the user."""
    if outbox.revision >= conversation.revision or conversation.redaction is None:
        return outbox
    from_seq = conversation.redaction.from_seq
    is_in_undeletable_copy = outbox.undeletable > 0 and from_seq <= outbox.undeletable
    outbox = outbox.but(
        revision=conversation.revision,
        verdict="unreachable, not erased" if is_in_undeletable_copy else "erased",
    )
    if conversation.generation != outbox.generation:
        return _with_new_user(outbox, being).but(generation=conversation.generation, ever_offered=0)
    if from_seq <= outbox.extracted:
        return _with_new_user(outbox, being)
    if from_seq <= outbox.offered:
        return _with_new_session(outbox, being)
    return outbox


def after_episode(outbox: Outbox, being: Being, scope: Scope, through: int) -> Outbox:
    """Note that an episode in `scope` may cover the messages up to seq `through`.

    If that session was abandoned meanwhile, the episode may hold redacted text, so the user goes.
    """
    current = outbox.scope(being)
    if current == scope:
        return outbox.but(extracted=through)
    if current.user == scope.user:
        return _with_new_user(outbox, being)
    return outbox


def _with_new_session(outbox: Outbox, being: Being) -> Outbox:
    """Abandon the session, and go back to where it started."""
    return outbox.but(
        session=outbox.session + 1,
        added=outbox.flushed,
        abandoned=(*outbox.abandoned, outbox.scope(being)),
    )


def _with_new_user(outbox: Outbox, being: Being) -> Outbox:
    """Abandon the session and its user, and go back to the first message."""
    session = outbox.scope(being)
    whole_user = session._replace(session="")
    return Outbox(
        generation=outbox.generation,
        revision=outbox.revision,
        user=outbox.user + 1,
        abandoned=(*outbox.abandoned, session, whole_user),
        verdict=outbox.verdict,
        ever_offered=outbox.ever_offered,
        undeletable=outbox.undeletable,
    )
