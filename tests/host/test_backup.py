import asyncio
import io
from pathlib import Path
from zipfile import ZipFile

from PIL import Image

from openher_runtime.settings import Settings, load
from openher_runtime.store import RESTORING, using_store
from tests.support.model_server import Answer
from tests.support.system import running_system, until

KEPT = Path(__file__).parents[1] / "formats/1/backup.zip"


async def everything(user):
    exported = (await user.call("GET", "/v1/me/export")).raise_for_status().json()
    return exported["profile"], exported["beings"]["luna"] | {"state": None}


async def test_a_live_backup_goes_from_sqlite_to_redis_and_back(openher, model, own_redis):
    folder, file = openher.folder, openher.folder / "all.zip"
    Image.new("RGB", (9, 9)).save(photo := io.BytesIO(), "PNG")
    (openher.data_dir / "personas").mkdir(parents=True)
    (openher.data_dir / "personas/notes.txt").write_text("mine")
    async with running_system(openher.data_dir, model, None) as system:
        settled, busy = system.user(), system.user()
        await settled.call("PATCH", "/v1/me", json={"timezone": "Asia/Seoul"})
        await settled.say("My name is Robin and I keep bees")
        upload = {"content": photo.getvalue(), "headers": {"Content-Type": "image/png"}}
        await settled.call("POST", "media", params={"id": "photo"}, **upload)
        await system.skip(minutes=1)
        before = await everything(settled)
        model.replies.append(Answer(["<text>Half", asyncio.Event()]))
        async with busy.connect() as talk:
            await talk.say("mid-turn", "m1")
            await until(talk, "delta")
            assert (await openher.run("backup", file)).status == 0
    assert file.stat().st_mode & 0o077 == 0

    openher.environment["REDIS_URL"] = own_redis
    assert (await openher.run("restore", file, "--data-dir", folder / "redis")).status == 0
    assert (await openher.run("backup", file, "--data-dir", folder / "redis")).status == 0
    del openher.environment["REDIS_URL"]
    assert "not empty" in (await openher.run("restore", file)).err
    assert (await openher.run("restore", file, "--replace")).status == 0

    for place, url in [(folder / "redis", own_redis), (openher.data_dir, None)]:
        async with running_system(place, model, None, redis_url=url, clock=system.clock) as again:
            settled.url = busy.url = again.url
            assert await everything(settled) == before
            assert "bees" in (await settled.memories("bees"))[0]["text"]
            async with busy.connect() as talk:
                assert (await until(talk, "error"))[-1].retryable
            assert (await busy.post("mid-turn", "m1")).json()["seq"] == 2
            assert len([each async for each in again.runtime.store.due_times()]) >= 2
        assert (place / "personas/notes.txt").read_text() == "mine"

    file.write_bytes(file.read_bytes()[:-200])
    state = (openher.data_dir / "state.db").read_bytes()
    assert "Nothing was changed" in (await openher.run("restore", file, "--replace")).err
    assert (openher.data_dir / "state.db").read_bytes() == state
    assert "holds no data" in (await openher.run("backup", file, "--data-dir", folder / "typo")).err


async def test_an_empty_or_half_restored_store_is_never_taken_for_a_whole_one(openher, own_redis):
    (file := openher.folder / "all.zip").write_bytes(good := KEPT.read_bytes())
    openher.environment["REDIS_URL"] = own_redis
    assert "holds no data" in (await openher.run("backup", file)).err
    assert file.read_bytes() == good

    async with using_store(load(Settings, redis_url=own_redis)) as store:
        await store.commit(RESTORING, 0, b"{}")
        assert "has not finished" in (await openher.run("up", "--port", 0)).err
        assert (await openher.run("restore", file, "--replace")).status == 0
        assert await store.get(RESTORING) is None

        with ZipFile(file, "a") as zip:
            zip.writestr("files/personas/notes.txt", "mine")
        (openher.data_dir / "personas/notes.txt").mkdir(parents=True)  # in the way of the last file
        assert (await openher.run("restore", file, "--replace")).status == 1
        assert "has not finished" in (await openher.run("up", "--port", 0)).err
