"""The web client, in real Chromium."""

import asyncio
import json
import re

import pytest
from playwright.async_api import expect

from tests.support.browser import (
    button,
    pick_photo,
    press,
    record,
    retype,
    write,
)
from tests.support.media_server import picture
from tests.support.model_server import Answer, claim, extracts, fails, says
from tests.support.system import START, eventually

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def system_options(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("personas") / "odd").mkdir()
    (folder / "SOUL.md").write_text(f"---\nname: {json.dumps(MARKUP)}\nbio: '<b>x</b>'\n---")
    return {"personas": str(folder.parent)}


@pytest.fixture
def system(media_system):
    return media_system


def bubbles(page):
    return page.locator(".messages:not(.unsent) li:not([aria-hidden]) .bubble")


async def test_the_first_run_asks_age_and_permission_and_names_the_model(visit, user):
    page = await visit(None, adult=False, timezone_id="Europe/Vienna")
    await press(page, "I am 18 or older")
    await expect(page.get_by_text("stand-in from")).to_be_visible()
    await page.get_by_role("switch").check()
    await press(page, "Begin")

    await expect(page.locator(".card img")).to_have_count(10)
    profile = (await user.call("GET", "/v1/me")).json()
    assert (profile["adult"], profile["outreach"], profile["timezone"]) == (
        True,
        True,
        "Europe/Vienna",
    )
    assert "token" not in page.url
    session = await page.context.new_cdp_session(page)
    errors = (await session.send("Page.getInstallabilityErrors"))["installabilityErrors"]
    assert {each["errorId"] for each in errors} <= {"in-incognito"}


async def test_someone_under_18_gets_no_companion_in_chinese_too(visit, user):
    page = await visit(None, adult=False, locale="zh-CN")
    await press(page, "我未满 18 岁")
    await press(page.get_by_role("dialog"), "我未满 18 岁")

    await expect(page.get_by_text("只面向成年人")).to_be_visible()
    assert (await user.post("hello")).status_code == 403


async def test_markup_stays_text_in_messages_memories_and_names(visit, system, model):
    model.replies.extend([fails(401), says(f"<inner>{MARKUP}</inner><text>Said {MARKUP}</text>")])
    model.lessons.append(extracts(claim(MARKUP, 1, "onerror")))
    page = await visit("odd")
    await write(page, MARKUP)
    await press(page, "Try again")
    await expect(bubbles(page)).to_have_text([MARKUP, f"Said {MARKUP}"])
    await press(page, "Show the thought behind it")
    await system.skip(minutes=1)
    await press(page, f"What {MARKUP} remembers")

    for place in ("h1", "p.thought:visible", ".memories p"):
        await expect(page.locator(place)).to_have_text(MARKUP)
    assert await page.locator("main img, main b").count() == 0


async def test_regenerate_edit_and_delete(visit, model):
    model.replies.extend(says(text) for text in ("First.", "Second.", "Third."))
    page = await visit()
    await write(page, "I have a parrot")
    await press(page, "Regenerate")
    await expect(bubbles(page)).to_have_text(["I have a parrot", "Second."])
    await press(page, "Edit")
    await retype(page.get_by_role("dialog").get_by_role("textbox"), "I have a ferret")
    await press(page, "Save")
    await expect(bubbles(page)).to_have_text(["I have a ferret", "Third."])
    await press(page, "Delete")
    await press(page.get_by_role("dialog"), "Delete")
    await expect(bubbles(page)).to_have_text(["I have a ferret"])


async def test_a_reply_streams_and_survives_a_dropped_connection(visit, user, model):
    finish = asyncio.Event()
    model.replies.append(Answer(["<text>Well, ", "first", finish, " then</text>"]))
    page = await visit(None)
    await spy_on_sockets(page)
    await page.locator(".card[href='#/luna']").click()
    await write(page, "hello")
    await expect(page.get_by_text("Well, first")).to_be_visible()
    await page.context.set_offline(True)
    await page.evaluate("socket.close()")
    finish.set()
    await write(page, "typed in a tunnel")
    await page.context.set_offline(False)

    await expect(bubbles(page)).to_have_count(4)
    await expect(bubbles(page)).to_have_text([each["text"] for each in await user.history()])


async def test_a_long_chat_opens_at_its_end_and_holds_its_place_when_scrolled_back(visit, user):
    rows = [
        {"id": str(n), "role": "user", "text": f"line {n}", "at": START.isoformat()}
        for n in range(200)
    ]
    await user.call("POST", "history", json={"messages": rows})
    page = await visit()
    await expect(page.get_by_text("line 199")).to_be_in_viewport()
    lines = page.get_by_text(re.compile(r"^line \d+$"))
    held = []

    async def hold(route):
        held.append(route)

    await page.route("**/messages?before=*", hold)
    await page.get_by_text("line 195").hover()
    for oldest in (160, 120):
        await page.mouse.wheel(0, -10_000)
        await eventually(lambda: held)
        line = page.get_by_text(f"line {oldest}")
        before = await resting_place(line)
        await held.pop().continue_()
        await expect(lines).to_have_count(240 - oldest)
        assert await resting_place(line) == pytest.approx(before, abs=2)
        assert held == []


async def resting_place(locator):
    places = [None]
    while places[-3:] != places[-1:] * 3:
        places.append((await locator.bounding_box())["y"])
        await asyncio.sleep(0.05)
    return places[-1]


async def test_the_side_panels_take_the_keyboard(visit, user):
    await user.say("I keep bees")
    page = await visit()
    await press(page, "What Luna remembers")
    await page.keyboard.press("Tab")
    await page.keyboard.type("bees")
    await expect(page.get_by_role("searchbox")).to_have_value("bees")
    await expect(page.get_by_role("complementary").get_by_text("I keep bees")).to_be_visible()
    await page.keyboard.press("Shift+Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("complementary")).to_be_hidden()

    await press(page, "Inside Luna")
    await page.keyboard.press("Escape")
    await expect(button(page, "Inside Luna")).to_be_focused()


async def test_an_outreach_from_someone_else_raises_a_notification(visit, system, user):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    await user.say("hello")
    page = await visit("kai")
    await expect(page.get_by_text("AI companion")).to_be_visible()
    await page.evaluate("""() => {
        ServiceWorkerRegistration.prototype.showNotification = (...shown) => window.shown = shown;
    }""")
    await system.skip(days=3)

    await expect(page.get_by_label("New message")).to_be_visible()
    title, options = await eventually(lambda: page.evaluate("window.shown"))
    assert (title, options["body"]) == ("Luna", "Hello there, you.")


async def test_photos_and_voice_go_both_ways(visit, model):
    model.replies.extend([says("Nice view."), says("<voice>Loud and clear</voice>")])
    page = await visit()
    await pick_photo(page, picture())
    await expect(page.get_by_alt_text("Photo")).to_have_js_property("naturalWidth", 60)
    await record(page)

    await expect(page.locator(".being audio")).to_have_js_property("duration", 1)
    await expect(page.get_by_text("AI-generated")).to_be_visible()


async def test_her_mind_her_memory_and_the_settings(visit, system, user):
    await user.say("My exam is tomorrow")
    await user.say("thank you, you are wonderful")
    await system.skip(minutes=1)
    page = await visit()
    await press(page, "Inside Luna")
    await expect(page.get_by_role("meter")).to_have_count(13)
    await expect(page.locator(".chart polyline")).to_have_count(3)
    await expect(page.locator("aside .note")).to_contain_text("My exam is tomorrow")

    await press(page, "What Luna remembers")
    await press(page, "Correct")
    await retype(page.get_by_role("dialog").get_by_role("textbox"), "Their viva is soon")
    await press(page, "Save")
    await expect(page.locator(".memories p")).to_have_text("Their viva is soon")
    await press(page, "Forget")
    await press(page.get_by_role("dialog"), "Forget")
    await expect(page.get_by_text("Nothing noted yet")).to_be_visible()

    await press(page, "Settings")
    await page.get_by_label("Time zone").select_option("Asia/Seoul")
    await page.get_by_label("Until").press_sequentially("0930")
    await press(page, "Save")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert (await user.call("GET", "/v1/me")).json()["quiet_hours"]["end"] == "09:30"
    await press(page, "Settings")
    async with page.expect_download() as download:
        await press(page, "Export everything")
    assert "wonderful" in (await (await download.value).path()).read_text()
    await press(page, "Erase everything")
    await press(page.get_by_role("dialog", name="Erase everything"), "Erase everything")
    await expect(page.get_by_text("I am 18 or older")).to_be_visible()
    assert await user.history() == []


async def spy_on_sockets(page):
    """`dropWith(code, frame)` ends the newest socket as a gateway would."""
    await page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (data) { window.socket = this; send.call(this, data) };
        window.dropWith = (code, frame) => {
            const { onmessage, onclose } = socket;
            Object.assign(socket, { onmessage: null, onclose: null }).close();
            if (frame) onmessage({ data: JSON.stringify({ type: "error", ...frame }) });
            onclose({ code });
        };
    }""")


@pytest.fixture
async def talking(visit):
    page = await visit(None)
    await spy_on_sockets(page)
    await page.locator(".card[href='#/luna']").click()
    await write(page, "hello")
    await expect(bubbles(page)).to_have_count(2)
    return page


async def test_a_busy_or_leaving_gateway_and_a_late_hello_pass_quietly(talking):
    for drop in (
        "1013, {code: 'busy', message: 'Busy', retryable: true}",
        "1012",
        "1008, {code: 'unauthorized', message: 'Late'}",
    ):
        shown = await talking.evaluate(f"dropWith({drop}); document.body.innerText")
        assert "reconnecting" in shown
        assert await talking.get_by_role("alert").count() == 0
        await expect(talking.get_by_text("AI companion")).to_be_visible()


async def test_a_reconnection_finds_what_was_deleted_or_made_meanwhile(talking, user, model, media):
    media.go.clear()
    model.replies.append(says("<voice>Listen</voice>"))
    await write(talking, "can I hear your voice?")
    await expect(talking.get_by_text("on its way")).to_be_visible()
    await talking.evaluate("socket.onmessage = null")
    media.go.set()

    async def ready():
        return (await user.history())[-1]["media"]["status"] == "ready"

    await eventually(ready)
    await user.call("DELETE", f"messages/{(await user.history())[1]['id']}")
    await talking.evaluate("dropWith(1012)")

    await expect(talking.locator("audio")).to_have_count(1)
    await expect(bubbles(talking)).to_have_text(["hello", "can I hear your voice?", "Listen"])


async def test_a_refused_microphone_is_explained(visit):
    page = await visit()
    await page.evaluate("() => { navigator.mediaDevices.getUserMedia = () => Promise.reject() }")
    await press(page, "Record a voice message")
    await expect(page.get_by_role("alert")).to_contain_text("microphone")
