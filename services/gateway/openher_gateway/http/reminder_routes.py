"""Routes to list, set and cancel reminders."""

from fastapi import APIRouter

from openher_contracts.bus.commands import CancelReminder, SetReminder
from openher_contracts.bus.queries import ReadReminders
from openher_contracts.bus.requests import Done
from openher_contracts.reminders import NewReminder, Reminder, Reminders
from openher_gateway.admission import Admission
from openher_gateway.http.dependencies import CurrentBeing
from openher_runtime.bus import Bus


def reminder_routes(bus: Bus, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1/beings/{persona}/reminders")

    @router.get("")
    async def read_reminders(being: CurrentBeing) -> Reminders:
        return await bus.request(ReadReminders(being=being))

    @router.post("")
    async def set_reminder(being: CurrentBeing, reminder: NewReminder) -> Reminder:
        """She writes about it at that time. The same text and time again is the same reminder."""
        epoch = await admission.check_reminder(being, reminder.text)
        return await bus.request(SetReminder(being=being, reminder=reminder, epoch=epoch))

    @router.delete("/{id}")
    async def cancel_reminder(being: CurrentBeing, id: str) -> Done:
        return await bus.request(CancelReminder(being=being, id=id))

    return router
