import asyncio

import pytest

from openher_contracts.base import Epoch
from openher_contracts.bus.commands import AttachFile, DeleteMessage, StartOver, StoreUpload
from openher_contracts.bus.queries import ReadFile
from openher_contracts.media import File
from openher_memory.conversation.media import DocumentFileStore
from openher_runtime.errors import Declined
from openher_runtime.files import QuotaExceeded
from tests.support.memory import BEING

FILE = File(content_type="image/png", data=b"\x89PNG\xff\x00", synthetic=False)
OTHER = FILE.but(data=b"other")


@pytest.fixture
def files(runtime):
    """It has room for one file, and sees those that the service stores."""
    return DocumentFileStore(runtime.store, max_bytes=len(FILE.data))


async def test_files_stored_at_the_same_time_cannot_pass_the_quota(runtime, files):
    replica = DocumentFileStore(runtime.store, max_bytes=len(FILE.data))
    results = await asyncio.gather(
        files.put(BEING, "a", FILE, generation=0),
        replica.put(BEING, "b", FILE, generation=0),
        return_exceptions=True,
    )
    assert [type(each) for each in results].count(QuotaExceeded) == 1


async def test_a_file_that_is_replaced_or_deleted_gives_its_room_back(files):
    await files.put(BEING, "a", FILE, generation=0)
    await files.put(BEING, "a", OTHER, generation=0)
    for _ in range(2):
        await files.delete(BEING, ["a", "unknown"])
    await files.put(BEING, "b", FILE, generation=0)

    assert await files.get(BEING, "a") is None
    with pytest.raises(QuotaExceeded):
        await files.put(BEING, "c", OTHER, generation=0)


async def test_a_late_erasure_spares_the_files_of_the_next_generation(files):
    await files.put(BEING, "old", FILE, generation=0)
    await files.put(BEING, "new", FILE, generation=1)
    await files.delete_all(BEING, before_generation=1)

    assert await files.get(BEING, "old") is None
    assert await files.get(BEING, "new") == FILE


async def test_an_upload_is_served_once_its_message_is_stored_and_is_then_fixed(memory):
    await memory.ask(StoreUpload, id="m1", file=FILE)
    with pytest.raises(Declined):
        await memory.ask(ReadFile, id="m1")

    await memory.receive("m1", modality="photo")
    await memory.ask(StoreUpload, id="m1", file=OTHER)
    assert await memory.ask(ReadFile, id="m1") == FILE


@pytest.mark.parametrize(("file", "status"), [(FILE, "ready"), (None, "failed")])
async def test_the_user_hears_what_became_of_her_file(memory, file, status):
    await memory.say("m1")
    reply = await memory.reply(modality="voice")
    await memory.ask(AttachFile, id=reply.turn.id, file=file)

    assert memory.take_frames()[-1].media.status == status
    assert (await memory.messages())[-1].media.status == status


async def test_with_no_room_an_upload_is_declined_and_her_file_fails(memory, monkeypatch):
    async def full(*_, generation):
        raise QuotaExceeded

    monkeypatch.setattr(DocumentFileStore, "put", full)
    with pytest.raises(Declined, match="500 MB"):
        await memory.ask(StoreUpload, id="m1", file=FILE)

    await memory.say("m1")
    reply = await memory.reply(modality="voice")
    await memory.ask(AttachFile, id=reply.turn.id, file=FILE)
    assert memory.take_frames()[-1].media.status == "failed"


async def test_a_file_goes_with_its_message_even_if_it_comes_later(memory, files):
    await memory.ask(StoreUpload, id="m1", file=FILE)
    await memory.say("m1", modality="photo")
    hers = (await memory.reply(modality="voice")).turn.id
    for id in ("m1", hers):
        await memory.ask(DeleteMessage, id=id)
    await memory.ask(AttachFile, id=hers, file=FILE)

    assert await files.get(BEING, "m1") is None
    assert await files.get(BEING, hers) is None


async def test_an_upload_that_a_start_over_overtakes_is_not_kept(memory, files, monkeypatch):
    put = DocumentFileStore.put

    async def overtaken(*arguments, generation):
        await memory.ask(StartOver, epoch=Epoch(series="s", number=1))
        await put(*arguments, generation=generation)

    monkeypatch.setattr(DocumentFileStore, "put", overtaken)
    await memory.ask(StoreUpload, id="m1", file=FILE, epoch=Epoch(series="s", number=0))
    assert await files.get(BEING, "m1") is None
