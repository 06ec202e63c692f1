"""The web client serves one user at a time, in every tab."""

from datetime import timedelta

import pytest
from playwright.async_api import expect

from openher_runtime.tokens import Tokens
from tests.support.browser import (
    button,
    kept_in,
    link_for,
    message_box,
    open_chat,
    open_tab,
    pick_photo,
    press,
    record,
    said_by,
    start_recording,
    write,
)
from tests.support.media_server import picture
from tests.support.system import eventually


@pytest.fixture
def system(media_system):
    return media_system


@pytest.fixture
async def other(system):
    other = system.user()
    await other.call("PATCH", "/v1/me", json={"adult": True})
    return other


def sign_in_box(page):
    return page.get_by_label("Sign-in link or token")


async def leave_a_recording_and_a_draft(page, media):
    media.broken = True
    await record(page)
    await expect(button(page, "Try again")).to_be_visible()
    await message_box(page).press_sequentially("my secret")


async def test_drafts_and_unsent_messages_are_only_their_writers(visit, user, other, media):
    page = await visit()
    await leave_a_recording_and_a_draft(page, media)

    await page.goto(link_for(other))
    await expect(page).to_have_url(f"{user.url}/")
    await open_chat(page)
    await expect(message_box(page)).to_have_value("")
    await expect(button(page, "Try again")).to_have_count(0)

    await page.goto(link_for(user))
    await expect(page).to_have_url(f"{user.url}/")
    await open_chat(page)
    await expect(message_box(page)).to_have_value("my secret")
    await expect(button(page, "Try again")).to_be_visible()


async def test_a_tab_outlives_its_users_new_link_but_not_anothers(visit, system, user, other):
    page = await visit()
    user.token = Tokens.of(system.runtime.settings).issue(user.name, timedelta(days=1))
    await open_tab(page.context, user)
    await write(page, "still me")
    await expect(page.get_by_text("Hello there").first).to_be_visible()
    async with page.expect_file_chooser() as chooser:
        await press(page, "Send a photo")

    second = await open_tab(page.context, other)
    await expect(sign_in_box(page)).to_be_visible()
    file = {"name": "view.png", "mimeType": "image/png", "buffer": picture()}
    await (await chooser.value).set_files(file)
    await write(second, "mine alone")
    await expect(second.get_by_text("Hello there").first).to_be_visible()
    assert (await said_by(user), await said_by(other)) == (["still me"], ["mine alone"])


@pytest.mark.parametrize(
    ("action", "afterwards"), [("Sign out", "Sign in"), ("Erase everything", "I am 18 or older")]
)
async def test_every_tab_follows_and_nothing_is_kept(visit, user, media, action, afterwards):
    page = await visit()
    await leave_a_recording_and_a_draft(page, media)
    await start_recording(page)
    kept = await kept_in(page.context)
    assert all(part in kept for part in ("my secret", "audio/webm"))
    second = await open_tab(page.context, user, None)
    await press(second, "Settings")
    await press(second, action)
    if action != "Sign out":
        await press(second.get_by_role("dialog", name=action), action)

    for tab in (page, second):
        await expect(button(tab, afterwards)).to_be_visible()
    kept = await kept_in(page.context)
    assert not any(part in kept for part in ("my secret", "audio/webm"))


async def test_a_bad_link_gives_its_reason_and_signs_nobody_out(visit, system, user):
    expired = Tokens.of(system.runtime.settings).issue(user.name, timedelta(days=-1))
    links = [(expired, "expired"), (f"{user.token}。", "stray"), (f"{user.token[:60]}…", "stray")]
    page = await visit(None)
    for token, reason in links[:2]:
        await page.goto(f"{user.url}/#token={token}")
        await expect(page.get_by_role("alert")).to_contain_text(reason)
        await expect(page.get_by_text("Who would you like to talk to?")).to_be_visible()

    await press(page, "Settings")
    await press(page, "Sign out")
    await expect(sign_in_box(page)).to_be_visible()
    for token, reason in reversed(links):
        await page.goto(f"{user.url}/#token={token}")
        await expect(page).to_have_url(f"{user.url}/")
        await expect(page.get_by_text(reason)).to_be_visible()
    await sign_in_box(page).press_sequentially(user.token)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Who would you like to talk to?")).to_be_visible()


async def test_a_token_that_expires_asks_for_another_and_keeps_the_unsent(visit, system, user):
    expired = Tokens.of(system.runtime.settings).issue(user.name, timedelta(days=-1))
    page = await visit()
    await expect(page.get_by_text("AI companion")).to_be_visible()
    await page.route(
        "**/media?*",
        lambda route: route.continue_(headers={"Authorization": f"Bearer {expired}"}),
        times=1,
    )
    await message_box(page).press_sequentially("still there?")
    await pick_photo(page, picture())
    await expect(page.get_by_text("expired")).to_be_visible()
    await sign_in_box(page).press_sequentially(user.token)
    await press(page, "Sign in")

    await eventually(user.history)
    assert await said_by(user) == ["still there?"]
