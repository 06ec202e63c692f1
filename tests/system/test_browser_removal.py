"""Deleting, forgetting, regenerating and editing, in the web client."""

import pytest
from playwright.async_api import expect

from tests.support.browser import button, press, retype, said_by
from tests.support.model_server import fails, says


@pytest.fixture
def system(media_system):
    return media_system


SECRETS = [f"My locker code is 48151, {more}" for more in ("remember", "as I said", "once more")]


def talk(page):
    return page.get_by_role("region", name="Luna", exact=True)


def line(scope, text):
    return scope.get_by_role("listitem").filter(has_text=text)


def offer(page):
    return page.get_by_role("dialog", name="Other messages may say the same")


async def test_a_deletion_offers_related_messages_and_takes_only_the_chosen(visit, user):
    for text in [*SECRETS, "My locker code is 48151, lastly"]:
        await user.say(text)
    page = await visit()
    await press(line(talk(page), "remember"), "Delete")
    await expect(page.get_by_role("dialog")).to_contain_text("relationship stays")
    await press(page.get_by_role("dialog"), "Delete")
    await expect(offer(page).get_by_role("checkbox", checked=False)).to_have_count(3)
    for text in ("as I said", "lastly"):
        await offer(page).get_by_label(text).check()
    await page.route("**/messages/*", lambda route: route.abort(), times=1)
    await press(page, "Delete selected")
    await expect(offer(page).get_by_role("alert")).to_contain_text("cannot be reached")
    await press(page, "Delete selected")

    await expect(offer(page)).to_be_hidden()
    await expect(line(talk(page), "48151")).to_have_count(1)
    assert await said_by(user) == SECRETS[2:]


@pytest.mark.parametrize("action", ["Forget", "Correct"])
async def test_related_messages_can_be_hidden_from_her_and_are_marked(visit, user, action):
    for text in [*SECRETS, "My locker code is 48151, lastly"]:
        await user.say(text)
    page = await visit()
    await press(page, "What Luna remembers")
    await page.get_by_role("searchbox").press_sequentially("locker")
    found = line(page.get_by_role("complementary"), "remember").filter(has_text="Message")
    await press(found, action)
    if action == "Correct":
        await retype(page.get_by_role("dialog").get_by_role("textbox"), "They have no locker")
    await press(page.get_by_role("dialog"), "Save" if action == "Correct" else action)
    for text in ("as I said", "lastly"):
        await offer(page).get_by_label(text).check()
    gone = next(each for each in await user.memories("lastly") if each["kind"] == "message")
    (await user.call("DELETE", f"memories/{gone['id']}")).raise_for_status()
    await press(page, "Forget selected")

    await expect(offer(page)).to_be_hidden()
    marked = line(talk(page), "48151").filter(has_text="Luna no longer sees this")
    await expect(marked).to_contain_text(["remember", "as I said", "lastly"])
    await expect(marked).to_have_count(3)
    assert len(await said_by(user)) == 4


async def test_a_failed_regenerate_or_edit_keeps_her_reply_and_can_be_retried(visit, user, model):
    model.replies.extend([says("First."), fails(401), says("Second."), fails(401), says("Third.")])
    await user.say("I have a parrot")
    page = await visit()
    lines = talk(page).get_by_role("listitem")
    await press(page, "Regenerate")
    await expect(page.get_by_role("alert")).to_have_count(1)
    await page.reload()
    await expect(page.get_by_role("alert")).to_have_count(1)
    await expect(button(page, "Try again")).to_have_count(0)
    await expect(lines).to_contain_text(["parrot", "First."])
    await press(page, "Regenerate")
    await expect(lines).to_contain_text(["parrot", "Second."])
    await expect(lines).to_have_count(2)

    await press(page, "Edit")
    await retype(page.get_by_role("dialog").get_by_role("textbox"), "I have a ferret")
    await press(page, "Save")
    await expect(button(page, "Try again")).to_be_visible()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await page.reload()
    await expect(lines).to_contain_text(["parrot", "Second.", "ferret"])
    await press(page, "Try again")
    await expect(lines).to_contain_text(["ferret", "Third."])
    await expect(lines).to_have_count(2)
    assert await said_by(user) == ["I have a ferret"]
