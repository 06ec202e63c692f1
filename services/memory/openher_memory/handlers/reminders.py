"""Sets, lists and cancels reminders, and sends each when it falls due."""

from dataclasses import dataclass
from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.commands import CancelReminder, SetReminder
from openher_contracts.bus.queries import ReadReminders
from openher_contracts.bus.requests import Done
from openher_contracts.reminders import FURTHEST, MAX_REMINDERS, Reminder, Reminders
from openher_memory.conversation import reminders, reminding, turn_taking
from openher_memory.conversation.errors import STARTED_OVER
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.handlers.commit import Committer
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined
from openher_runtime.schedule import Schedule
from openher_runtime.store import Store

_HELD_FOR = timedelta(hours=1)
_GATEWAY_AWAY_FOR = timedelta(seconds=3)
_SLOW_CLOCK = timedelta(minutes=1)  # by which a client's "now" may be behind ours


@dataclass(frozen=True, slots=True)
class ReminderHandlers:
    clock: Clock
    store: Store
    transcript: Transcript
    committer: Committer
    schedule: Schedule

    async def read(self, query: ReadReminders) -> Reminders:
        conversation = await self.transcript.conversation(query.being)
        return Reminders(reminders=[each.public() for each in conversation.reminders])

    async def set(self, command: SetReminder) -> Reminder:
        now = self.clock()
        if command.reminder.at < now - _SLOW_CLOCK:
            raise Declined("invalid", "at: that time has already passed.")
        if command.reminder.at > now + FURTHEST:
            raise Declined("invalid", "at: that is more than ten years away.")
        reminder = reminders.stored(command.reminder)

        def decide(conversation: Conversation) -> Outcome:
            if conversation.is_void(command.epoch):
                raise Declined(STARTED_OVER.code, STARTED_OVER.message)
            added = reminders.add(conversation, reminder)
            if added is not conversation and len(added.reminders) > MAX_REMINDERS:
                raise Declined(
                    "conflict", f"{MAX_REMINDERS} reminders are waiting. Cancel one first."
                )
            return Outcome(added)

        await self.committer.commit_and_send(command.being, decide)
        return reminder.public()

    async def cancel(self, command: CancelReminder) -> Done:
        def decide(conversation: Conversation) -> Outcome:
            rest = reminders.without(conversation, [command.id])
            if rest is conversation:
                raise Declined("not_found", "No reminder with that id is waiting.")
            return turn_taking.proceed(turn_taking.open_turn_if_ready(rest, self.clock()))

        await self.committer.commit_and_send(command.being, decide)
        await self.store.purge()
        return Done()

    async def on_due(self, being: Being) -> None:
        conversation = await self.transcript.conversation(being)
        if reminding.due(conversation, self.clock()):
            profile = await self.committer.profile(being)
            if profile is None or profile.adult is False:  # until they are known not to be a minor
                wait = _HELD_FOR if profile else _GATEWAY_AWAY_FOR
                return await self.schedule.set(being, self.clock() + wait)
            conversation = await self.committer.commit_and_send(
                being, lambda latest: reminding.remind(latest, self.clock())
            )
        if later := reminding.next_look(conversation, self.clock()):
            await self.schedule.set(being, later)
            latest = await self.transcript.conversation(being)
            if latest.reminders != conversation.reminders:  # that may have overwritten its time
                await self.schedule.set(being, self.clock())
