"""Photographs the web client, with scripted talk and a computed mood. Run with `make pictures`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from openher_cli.demo import script
from openher_models.encoder import Encoder
from openher_runtime import schedule
from tests.support.browser import chromium
from tests.support.model_server import model_server, says
from tests.support.system import running_system

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}
VIEWS = [
    ("client", DESKTOP, "light", "en-US"),
    ("phone", PHONE, "dark", "en-US"),
    ("chinese", PHONE, "light", "zh-CN"),
]
REPLIES = [  # to the demo's everyday lines
    "Good, because I have eleven more umbrella stories.",
    "Cities are like that. What would make this one feel smaller?",
    "Any time. I'm glad you said it out loud.",
    "Small things, done for people you like. Which part feels wrong?",
    "Of course you do. What was he like?",
    "I'm putting that on my lanyard.",
    "That took some courage. Where shall we start?",
]
LAST_DAYS = [
    [
        (
            "My driving test is on Monday and I still can't park.",
            "I know four hundred trams and not one can parallel park. You will be fine.",
        )
    ],
    [
        (
            "The balcony recorder finally caught something!",
            "<split>WAIT. The magpie?\nTell me it was the magpie.</split>",
        ),
        (
            "Four whole minutes. Dad would have loved it.",
            "<inner>Alex hardly ever brings him up happily. This one matters, so no jokes, "
            "just this once.</inner>"
            "<text>He taught you their calls, didn't he? I'm so glad you got it, Alex.</text>",
        ),
        (
            "Thank you. Anything good in lost property today?",
            "One tuba. On a TRAM. How do you not notice you've stopped carrying a tuba?",
        ),
    ],
]


async def befriend(system, model):
    user = system.user()
    await user.call("PATCH", "/v1/me", json={"adult": True, "timezone": "UTC"})
    for persona in ("rex", "sora", "kai"):
        await system.user(user.name, persona).say("hello")
    everyday = list(zip(script.EVERYDAY, REPLIES, strict=True))
    errands = [(f"Just {doing}.", "Report back!") for doing in ("off to work", "making dinner")]
    days = [day.shown for day in script.OPENING] + [everyday[:4], errands, everyday[4:]] * 4
    for day in days + LAST_DAYS:
        await system.skip(days=1)
        for alex, luna in day:
            model.replies.append(says(luna if luna.startswith("<") else f"<text>{luna}</text>"))
            await user.say(alex)
    await system.skip(minutes=1)
    return user


async def tour(page, user, stranger):
    """Visit every screen, and yield the end of its file's name. The README's has none."""
    await page.goto(user.url)
    yield "-sign-in"
    await page.goto(f"{user.url}/#token={stranger.token}")
    yield "-welcome"
    await page.goto(f"{user.url}/#token={user.token}")
    yield "-gallery"
    await page.locator(".card[href='#/luna']").click()
    await page.locator("button.thought").nth(-2).dispatch_event("click")
    yield "-chat"
    mind, memory = await page.locator(".chat > header button").all()
    await mind.click()
    await page.mouse.move(0, 0)
    yield ""
    await page.keyboard.press("Escape")
    await memory.click()
    yield "-memory"
    await page.goto(f"{user.url}/#/")
    await page.locator(".rail > button:visible, .gallery button:visible").click()
    yield "-settings"


async def main(folder, *, every_screen):
    schedule.POLL_SECONDS = 0.01
    with tempfile.TemporaryDirectory() as data:
        async with (
            model_server() as model,
            running_system(Path(data), model, Encoder(), perception="reflex") as system,
            chromium() as browser,
        ):
            user = await befriend(system, model)
            for name, viewport, scheme, locale in VIEWS if every_screen else VIEWS[:1]:
                page = await browser.new_page(viewport=viewport, color_scheme=scheme, locale=locale)
                async for screen in tour(page, user, system.user()):
                    await asyncio.sleep(1)
                    if every_screen or not screen:
                        await page.screenshot(path=folder / f"{name}{screen}.png")


if __name__ == "__main__":
    if len(sys.argv) > 1:  # a folder in which to save every screen, for a look at the design
        asyncio.run(main(Path(sys.argv[1]), every_screen=True))
    else:
        asyncio.run(main(Path(__file__).parent, every_screen=False))
