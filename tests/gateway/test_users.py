"""Profiles, export and erasure."""

import base64
import json

import pytest

from openher_contracts.bus.events import ProfileChanged
from openher_contracts.frames import Say
from openher_contracts.media import File
from openher_contracts.profile import Profile
from openher_gateway.users.erasure import Eraser
from openher_gateway.users.export import Exporter
from openher_gateway.users.profiles import clear_minor
from openher_runtime.errors import Unavailable


@pytest.fixture
def eraser(runtime, profiles, memory):
    return Eraser(runtime.bus, runtime.personas, profiles)


@pytest.fixture
def export(runtime, profiles, history):
    exporter = Exporter(runtime.bus, runtime.personas, runtime.owners, profiles, history)

    async def read(user):
        with await exporter.export(user) as file:
            return json.load(file)

    return read


async def test_a_change_touches_only_the_fields_that_were_sent(profiles, being):
    await profiles.change(being.user, Profile(timezone="Asia/Tokyo"))
    await profiles.change(being.user, Profile(quiet_hours=None))
    assert await profiles.get(being.user) == Profile(timezone="Asia/Tokyo", quiet_hours=None)


async def test_allowing_outreach_tells_each_being_that_they_have_met(profiles, bus, being):
    await profiles.note_contact(being)
    await profiles.change(being.user, Profile(timezone="Asia/Tokyo"))
    await profiles.change(being.user, Profile(outreach=True))
    assert [event.being for event in bus.published(ProfileChanged)] == [being]


async def test_outreach_is_paused_while_their_age_is_in_doubt(profiles, being):
    await profiles.change(being.user, Profile(outreach=True))
    await profiles.doubt_age(being.user, Say(id="m1", text="I'm 15"))
    assert not (await profiles.for_outreach(being.user)).outreach

    await profiles.change(being.user, Profile(adult=True))
    assert (await profiles.for_outreach(being.user)).outreach


async def test_only_the_operator_can_undo_that_they_are_a_minor(profiles, eraser, runtime, being):
    await profiles.change(being.user, Profile(adult=False))
    await profiles.change(being.user, Profile(adult=True, outreach=True))
    await eraser.erase_user(being.user)
    assert await profiles.get(being.user) == Profile(adult=False)

    assert await clear_minor(runtime.store, being.user)
    assert await profiles.get(being.user) == Profile()


async def test_starting_over_voids_all_that_was_sent_before(eraser, profiles, memory, being):
    before = (await profiles.note_contact(being)).epoch
    await eraser.start_over(being)
    [command] = memory.started_over
    assert (command.being, command.epoch) == (being, before.but(number=before.number + 1))


async def test_erasure_reaches_every_persona_even_a_removed_one_and_leaves_no_profile(
    eraser, profiles, memory, runtime, personas, being
):
    await profiles.note_contact(being.but(persona="removed"))
    memory.everos = {"luna": "erased", "kai": "pending"}

    forgotten = await eraser.erase_user(being.user)

    assert forgotten.everos == "pending"
    assert {each.being.persona for each in memory.started_over} == {*personas, "removed"}
    assert [each.being.persona for each in memory.started_over if each.epoch] == ["removed"]
    assert await runtime.store.get(f"profile:{being.user}") is None


async def test_a_failed_erasure_keeps_the_list_that_a_retry_needs(eraser, profiles, memory, being):
    await profiles.note_contact(being)
    memory.everos = {"luna": Unavailable("the store is down")}

    with pytest.raises(Unavailable):
        await eraser.erase_user(being.user)
    assert await profiles.beings_met(being.user) == [being]


async def test_a_being_that_is_written_to_during_an_erasure_stays_listed(profiles, being):
    await profiles.note_contact(being.but(persona="kai"))
    erasure = await profiles.begin_epoch(being.user)
    await profiles.note_contact(being)
    await profiles.erase(being.user, erasure.epoch)
    assert await profiles.beings_met(being.user) == [being]


async def test_the_export_of_a_new_user_is_only_a_profile(export, being):
    expected = {"format": 1, "profile": Profile().model_dump(), "writes": None, "beings": {}}
    assert await export(being.user) == expected


async def test_an_export_holds_every_page_file_and_owners_part(export, memory, being):
    for _ in range(4):
        memory.add(being)
    memory.delete(being, [1, 2])  # an empty first page
    for id in ["photo", "lost photo"]:
        memory.add(being, id=id, media={"status": "ready", "synthetic": False})
    memory.files["photo"] = File(content_type="image/jpeg", data=b"\xff\xd8", synthetic=False)

    hers = (await export(being.user))["beings"]["luna"]

    assert list(hers) == ["messages", "files", "facts", "genome", "state"]
    assert [each["id"] for each in hers["messages"]] == ["m3", "m4", "photo", "lost photo"]
    assert list(hers["files"]) == ["photo"]
    assert base64.b64decode(hers["files"]["photo"]["data"]) == b"\xff\xd8"


async def test_a_removed_persona_is_exported_without_a_state(export, profiles, being):
    await profiles.note_contact(being)
    await profiles.note_contact(being.but(persona="removed"))

    beings = (await export(being.user))["beings"]

    assert beings["luna"]["state"] is not None
    assert beings["removed"]["state"] is None
