"""Kept memories, reminders and the user's own description, in real Chromium."""

import json
import re
from datetime import datetime, timedelta

import pytest
from playwright.async_api import expect

from tests.support.browser import button, open_tab, press, retype, write
from tests.support.model_server import claim, extracts, says

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def system(own_system):
    return own_system


@pytest.fixture
async def page(visit, system):
    """The memory panel, on a device in Seoul whose clock agrees with the server's."""
    page = await visit(locale="en-US", timezone_id="Asia/Seoul")
    await page.clock.set_system_time(system.clock())
    await press(page, "What Luna remembers")
    await expect(page.get_by_text("None set.")).to_be_visible()
    return page


def dialog(page):
    return page.get_by_role("dialog")


def listed(page):
    return page.locator(".reminders .note p")


async def save(page):
    await press(page, "Save")
    await expect(dialog(page)).to_have_count(0)


async def reminders(user):
    found = (await user.call("GET", "reminders")).json()["reminders"]
    return [(each["text"], datetime.fromisoformat(each["at"])) for each in found]


async def remind(system, user, text, **later):
    body = {"text": text, "at": (system.clock() + timedelta(**later)).isoformat()}
    return (await user.call("POST", "reminders", json=body)).raise_for_status().json()


async def reopen(page):
    await press(page, "Close")
    await press(page, "What Luna remembers")


async def type_moment(page, day, time):
    await page.get_by_label("Remind me about").press("Tab")
    await page.keyboard.type(day + time)


async def described(user):
    profile = (await user.call("GET", "/v1/me")).json()
    return profile.get("name"), profile.get("about")


async def test_something_to_keep_survives_failures_and_is_shown_despite_a_search(page, user):
    await page.get_by_role("searchbox").press_sequentially("zebra")
    await expect(page.get_by_text("Nothing matches")).to_be_visible()
    await expect(page.locator(".reminders")).to_be_hidden()
    await press(page, "Add a memory")
    await page.keyboard.type("x" * 501)
    await press(page, "Save")
    await expect(page.get_by_role("alert")).to_contain_text("The limit is 500")
    await retype(dialog(page).get_by_role("textbox"), "I keep bees")
    await page.route("**/memories", lambda route: route.abort(), times=1)
    await press(page, "Save")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await expect(dialog(page).get_by_role("textbox")).to_have_value("I keep bees")
    await save(page)

    await expect(page.locator(".memories p")).to_have_text(["I keep bees"])
    await expect(page.locator(".memories small")).to_contain_text("Kept for you")
    await expect(page.get_by_role("searchbox")).to_have_value("")
    assert [each["category"] for each in await user.memories()] == ["kept"]


async def test_each_memory_is_labelled_by_its_category(visit, system, user, model):
    model.replies.extend(says(text) for text in ("I began a mural.", "The mural is finished."))
    first = [
        claim("Luna began a mural", 2, "mural", kind="hers"),
        claim("They keep bees", 1, "bees"),
        claim("Call them Captain", 1, "Captain", kind="wish"),
    ]
    episodes = [{"text": "They joked about ranks", "first": 1, "last": 2}]
    model.lessons.append(says(json.dumps({"facts": first, "episodes": episodes}), size=200))
    await user.say("I keep bees. Call me Captain")
    await system.skip(minutes=1)
    ids = {each["text"]: int(each["id"].split("-")[1]) for each in await user.memories()}
    replaces = [ids["Luna began a mural"]]
    model.lessons.append(
        extracts(claim("Luna finished her mural", 4, "mural", kind="hers", replaces=replaces))
    )
    await user.say("I work as a baker. How is the mural?")
    await system.skip(days=1)  # after which she may take notes again
    page = await visit()
    await press(page, "What Luna remembers")

    for text, label in {
        "They keep bees": "Fact",
        "Call them Captain": "Your wish",
        "They joked about ranks": "Shared moment",
        "Luna finished her mural": "Luna.s life",
        "Luna began a mural": "Earlier in Luna.s life",
    }.items():
        note = page.locator(".memories li", has_text=text)
        await expect(note.locator("small")).to_have_text(re.compile(f"^{label} · "))


async def test_a_reminder_is_set_in_local_time_and_survives_a_failure(page, user):
    await press(page, "Add a reminder")
    await page.keyboard.type(MARKUP)
    await type_moment(page, "06032030", "0730A")
    await page.route("**/reminders", lambda route: route.abort(), times=1)
    await press(page, "Save")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await save(page)

    await expect(listed(page)).to_have_text([MARKUP])
    await expect(page.locator(".reminders time")).to_have_text("Jun 3, 2030 · 7:30 AM")
    assert await reminders(user) == [(MARKUP, datetime.fromisoformat("2030-06-02T22:30Z"))]


async def test_a_blank_long_or_past_reminder_is_not_set(page, user):
    await press(page, "Add a reminder")
    for text, refusal in (("  ", "Say what"), ("x" * 501, "The limit is 500")):
        await retype(page.get_by_label("Remind me about"), text)
        await press(page, "Save")
        await expect(page.get_by_role("alert")).to_contain_text(refusal)
    await retype(page.get_by_label("Remind me about"), "Too late")
    await type_moment(page, "04302030", "0800P")
    await press(page, "Save")

    await expect(page.locator("dialog input:invalid")).to_be_focused()
    assert await reminders(user) == []


async def test_a_reminder_is_cancelled_by_keyboard_even_if_it_has_gone(page, system, user):
    gone = await remind(system, user, "Tea", hours=1)
    await remind(system, user, "Dentist", hours=2)
    await reopen(page)
    await expect(listed(page)).to_have_text(["Tea", "Dentist"])
    await user.call("DELETE", f"reminders/{gone['id']}")

    for rest in (["Dentist"], []):
        await button(page, "Remove reminder").first.press("Enter")
        await button(dialog(page), "Remove").press("Enter")
        await expect(listed(page)).to_have_text(rest)
        await expect(button(page, "Add a reminder")).to_be_focused()
    assert await reminders(user) == []


async def test_the_list_follows_what_she_sets_cancels_and_sends(page, system, user, model):
    sets = "".join(
        f'<remind at="{system.clock() + timedelta(hours=hours):%Y-%m-%d %H:%M}">{text}</remind>'
        for text, hours in (("Tea", 1), ("Vet", 20))
    )
    model.replies.extend(
        [says(f"<text>I will.</text>{sets}"), says("<text>Dropped.</text><cancel>2</cancel>")]
    )
    await write(page, "Remind me of tea and the vet")
    await expect(listed(page)).to_have_text(["Tea", "Vet"])
    await write(page, "Never mind the vet")
    await expect(listed(page)).to_have_text(["Tea"])

    await button(page, "Remove reminder").focus()
    async with page.expect_response("**/reminders") as answer:
        await user.say("hello from my phone")
    await (await answer.value).finished()
    await expect(button(page, "Remove reminder")).to_be_focused()

    await system.skip(minutes=61)
    await expect(page.get_by_text("None set.")).to_be_visible()


async def test_starting_over_empties_the_list(page, system, user):
    await remind(system, user, "Tea", hours=1)
    await reopen(page)
    await expect(listed(page)).to_have_text(["Tea"])
    await press(page, "Start over with Luna")
    await press(dialog(page), "Start over with Luna")
    await expect(page.get_by_text("None set.")).to_be_visible()


async def test_name_and_about_are_sent_only_when_changed(visit, user):
    await user.call("PATCH", "/v1/me", json={"about": "Bees\r\nand bread"})
    first = await visit()
    await press(first, "Settings")
    await expect(first.get_by_label("About you")).to_have_value("Bees\nand bread")
    second = await open_tab(first.context, user)
    await press(second, "Settings")
    await retype(second.get_by_label("About you"), "I bake")
    await save(second)
    await retype(first.get_by_label("Your name"), "Sam")
    await save(first)
    assert await described(user) == ("Sam", "I bake")

    await press(first, "Settings")
    await retype(first.get_by_label("Your name"), "x" * 81)
    await press(first, "Save")
    await expect(first.get_by_role("alert")).to_contain_text("The limit is 80")
    await expect(first.get_by_label("Your name")).to_be_focused()
    await retype(first.get_by_label("Your name"), " ")
    await save(first)
    assert await described(user) == (None, "I bake")


async def test_save_is_in_view_when_the_settings_open_on_a_phone(visit):
    page = await visit(None, viewport={"width": 360, "height": 640})
    await press(page, "Settings")
    await expect(button(page, "Save")).to_be_in_viewport(ratio=1)
