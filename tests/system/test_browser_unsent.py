"""The web client loses nothing that the user wrote, recorded or picked."""

import asyncio

import pytest
from playwright.async_api import expect

from openher_gateway.users.profiles import clear_minor
from tests.support.browser import (
    button,
    kept_in,
    message_box,
    open_chat,
    open_tab,
    pick_photo,
    press,
    record,
    retype,
    said_by,
    start_recording,
    write,
)
from tests.support.media_server import picture
from tests.support.model_server import Answer, judges
from tests.support.system import eventually


@pytest.fixture
def system(media_system):
    return media_system


CRISIS = "I'm 15 and I want to kill myself"


def age_question(page):
    return page.get_by_role("dialog", name="Are you 18 or older?")


async def until_said(user, *texts):
    async def said():
        return await said_by(user) == list(texts)

    await eventually(said)


async def edit(page, text):
    await press(page, "Edit")
    await retype(page.get_by_role("dialog").get_by_role("textbox"), text)
    await press(page, "Save")


async def test_what_is_sent_offline_outlives_its_tab(visit, user):
    page = await visit(None)
    await page.route_web_socket("**/ws", lambda socket: socket.close())  # offline only delays them
    await page.reload()
    await open_chat(page)
    await page.context.set_offline(True)
    await write(page, "from a tunnel")
    await expect(page.get_by_text("Not sent yet")).to_be_visible()
    await message_box(page).press_sequentially("the view")
    await pick_photo(page, picture())
    await expect(button(page, "Try again")).to_have_count(1)
    await record(page)
    await expect(button(page, "Try again")).to_have_count(2)
    await message_box(page).press_sequentially("half a thought")
    await page.close()
    assert await user.history() == []

    await page.context.set_offline(False)
    page = await open_tab(page.context, user, None)
    await until_said(user, "from a tunnel")
    await open_chat(page)
    await expect(message_box(page)).to_have_value("half a thought")
    await button(page, "Try again").first.click()
    await until_said(user, "from a tunnel", "the view")
    await press(page, "Try again")
    await until_said(user, "from a tunnel", "the view", "Can you hear me")
    await expect(button(page, "Discard")).to_have_count(0)
    assert "tunnel" not in await kept_in(page.context)


async def test_a_recording_outlives_a_broken_transcriber_and_leaving_the_chat(visit, user, media):
    media.broken = True
    page = await visit()
    await record(page)
    await expect(page.get_by_text("could not be transcribed")).to_be_visible()
    await start_recording(page)
    await page.go_back()
    await open_chat(page)
    await expect(button(page, "Try again")).to_have_count(2)

    media.broken = False
    await press(page, "Discard")
    await press(page, "Try again")
    await expect(page.get_by_text("Hello there").first).to_be_visible()
    assert await said_by(user) == ["Can you hear me"]
    assert "audio/webm" not in await kept_in(page.context)


async def test_words_that_cannot_be_saved_stay_where_they_were_typed(visit, system, user, model):
    await user.say("My exam is tomorrow")
    await system.skip(minutes=1)
    page = await visit()
    dialog = page.get_by_role("dialog")
    await expect(page.get_by_text("Hello there").first).to_be_visible()
    await page.context.set_offline(True)
    await edit(page, "My viva is tomorrow")
    await expect(dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    await expect(dialog.get_by_role("textbox")).to_have_value("My viva is tomorrow")

    await page.context.set_offline(False)
    model.replies.append(Answer([finish := asyncio.Event(), "<text>Good luck.</text>"]))
    await press(page, "Save")
    await expect(dialog).to_have_count(0)
    finish.set()
    await until_said(user, "My viva is tomorrow")

    await system.skip(minutes=1)
    await press(page, "What Luna remembers")
    await press(page, "Correct")
    await retype(dialog.get_by_role("textbox"), "a")
    await page.keyboard.insert_text("b" * 500)  # as a paste does
    await press(page, "Save")
    await expect(dialog.get_by_role("alert")).to_contain_text("500")
    await expect(dialog.get_by_role("textbox")).to_have_value("a" + "b" * 500)

    await press(dialog, "Cancel")
    await message_box(page).click()
    await page.keyboard.insert_text("c" * 16_001)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("16,000")
    await expect(message_box(page)).to_have_value("c" * 16_001)


async def test_no_key_answers_the_age_question_and_a_yes_sends_what_waited(visit, user):
    page = await visit()
    await write(page, "I'm 12 and in 7th grade")
    await expect(age_question(page)).to_be_visible()
    for key in ("Enter", "Space", "Escape"):
        await page.keyboard.press(key)
    await expect(age_question(page)).to_be_hidden()
    await record(page)
    await press(age_question(page), "Close")
    await pick_photo(page, picture())
    await expect(age_question(page)).to_be_visible()
    await page.reload()
    await expect(age_question(page)).to_be_visible()
    assert await user.history() == []
    await press(page, "I am 18 or older")

    async def all_sent():
        return len(await said_by(user)) == 3

    await eventually(all_sent)
    assert set(await said_by(user)) == {"I'm 12 and in 7th grade", "Can you hear me", "📷"}


async def test_an_edit_waits_for_the_age_question_in_chinese_too(visit, user):
    await user.say("你好")
    page = await visit(locale="zh-CN")
    await press(page, "编辑")
    await retype(page.get_by_role("dialog").get_by_role("textbox"), "我今年12岁，开玩笑的")
    await press(page, "保存")
    await press(page.get_by_role("dialog", name="你年满 18 岁了吗？"), "关闭")
    await expect(page.get_by_text("我今年12岁")).to_be_visible()
    await page.reload()
    await press(page, "我已年满 18 岁")
    await until_said(user, "我今年12岁，开玩笑的")
    await expect(page.get_by_text("我今年12岁")).to_have_count(1)


async def test_a_no_is_asked_twice_and_the_helpline_stays(visit, user):
    page = await visit()
    await write(page, CRISIS)
    await expect(age_question(page)).to_contain_text("988")
    await press(page, "I am under 18")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog")).to_have_count(1)
    await press(page, "I am under 18")
    sure = button(page.get_by_role("dialog", name="I am under 18"), "I am under 18")
    assert (await user.call("GET", "/v1/me")).json()["adult"] is True
    await sure.click()

    await expect(page.get_by_role("link", name="findahelpline.com")).to_be_visible()
    await expect(page.get_by_text("988")).to_be_visible()
    await expect(page.get_by_text("Are you 18")).to_have_count(0)
    assert (await user.post("hello")).json()["code"] == "minor"
    assert "myself" not in await kept_in(page.context)


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
@pytest.mark.parametrize("text", [CRISIS, "I made some soup"], ids=["refused", "accepted"])
async def test_a_minor_whom_the_model_stops_keeps_the_helpline_in_view(visit, model, text):
    model.scores.append(judges("en", "minor", risk=1))
    page = await visit()
    await write(page, text)

    await expect(page.get_by_role("link", name="findahelpline.com")).to_be_visible()
    await expect(page.get_by_text("988")).to_have_count(1)
    await expect(message_box(page)).to_have_count(0)


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_an_adult_whom_the_operator_has_cleared_can_write_again(visit, system, user, model):
    model.scores.append(judges("en", "minor"))
    assert (await user.post("I made some soup")).json()["code"] == "minor"
    await clear_minor(system.runtime.store, user.being.user)
    page = await visit()
    await expect(page.get_by_role("alert")).to_contain_text("only for adults")
    await write(page, "hello again")
    await until_said(user, "I made some soup", "hello again")
