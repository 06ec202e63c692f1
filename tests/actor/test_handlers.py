import asyncio
import base64
from dataclasses import replace

import pytest

from openher_actor import handlers, service
from openher_contracts.base import Being
from openher_contracts.bus.commands import AttachFile, ClaimTurn, Notices, Safeguard, TurnClaim
from openher_contracts.bus.events import (
    MediaRequested,
    NoticeRaised,
    Turn,
    TurnFailed,
    TurnFelt,
    TurnReplied,
)
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_contracts.bus.queries import ReadAbilities, ReadFile
from openher_contracts.bus.requests import Done
from openher_contracts.media import File
from openher_contracts.notices import Notice
from openher_contracts.vocabulary import Relationship, Signals
from openher_genome.birth import born
from openher_genome.genome import Genome
from openher_models.chat.chain import ModelChain
from openher_models.chat.types import ModelError, Truncated
from openher_models.media.choice import MediaProviders
from openher_runtime.personas import Portrait
from tests.support.chat_model import StandInModel
from tests.support.media_server import picture
from tests.support.system import START, eventually, in_own_task

BEING = Being(user="someone", persona="luna")
HELPLINE = Notice(kind="crisis", text="Call 988.")


class Memory:
    """Answers the actor as memory would."""

    def __init__(self):
        self.grants = lambda claim: True
        self.awaits_verdict = False
        self.claims = []
        self.attached = []

    async def claim(self, command: ClaimTurn):
        self.claims.append(command)
        return TurnClaim(held=self.grants(command), awaits_verdict=self.awaits_verdict)

    async def read_file(self, query: ReadFile):
        return File(content_type="image/jpeg", data=query.id.encode(), synthetic=False)

    async def attach(self, command: AttachFile):
        self.attached.append(command.file)
        return Done()


class Catalog:
    """The built-in personas, with the portrait that a test gives them. It counts its reads."""

    def __init__(self, personas):
        self.personas = personas
        self.reads = 0
        self.picture = None

    async def get(self, being):
        self.reads += 1
        return self.personas[being.persona]

    async def portrait(self, being):
        return self.picture


class ImageModel:
    def __init__(self):
        self.references = []

    async def generate(self, prompt, reference):
        self.references.append(reference)
        return picture()


async def safeguard(command: Safeguard):
    return Notices(notices=[HELPLINE])


@pytest.fixture
def chat():
    return StandInModel()


@pytest.fixture
def memory():
    return Memory()


@pytest.fixture
def catalog(personas):
    return Catalog(personas)


@pytest.fixture
def images():
    return ImageModel()


@pytest.fixture
async def bus(runtime, chat, memory, catalog, images, encoder):
    await runtime.bus.stand_in("memory", memory.claim, memory.read_file, memory.attach)
    await runtime.bus.stand_in("gateway", safeguard)
    providers = MediaProviders(image_model=images)
    async with in_own_task(
        service.serve(replace(runtime, personas=catalog), ModelChain([chat]), providers, encoder)
    ):
        yield runtime.bus


@pytest.fixture(scope="module")
def felt(personas):
    luna = personas["luna"]
    state = Genome.newborn(born(luna.birth_seed, luna.genome_seed), START, 0).state(Relationship())

    def felt(text=None, *, attempt=1, **context):
        """With no `text`, she writes first."""
        unanswered = [PromptMessage(role="user", text=text, at=START)] if text else []
        turn = Turn(
            number=1,
            attempt=attempt,
            opened_at=START,
            reply_to=["m"] if text else [],
            cause="message" if text else "outreach",
        )
        context = PromptContext(unanswered=unanswered, **context)
        return TurnFelt(being=BEING, at=START, turn=turn, state=state, context=context)

    return felt


def shown(bus):
    return "".join(frame.text for frame in bus.frames)


def replies(bus):
    return [replied.text for replied in bus.published(TurnReplied)]


def failures(bus):
    return [failed.code for failed in bus.published(TurnFailed)]


async def test_her_words_are_shown_as_they_come_and_her_monologue_never(bus, chat, felt):
    rest = asyncio.Event()
    chat.will_answer("<inner>secret</inner><text>Good", rest, " morning!</text>")
    turn = asyncio.create_task(bus.publish(felt("hi")))
    await eventually(lambda: shown(bus) == "Good")
    rest.set()
    await turn

    [replied] = bus.published(TurnReplied)
    assert (replied.text, replied.monologue) == ("Good morning!", "secret")
    assert shown(bus) == "Good morning!"


async def test_a_turn_that_is_no_longer_wanted_costs_no_call(bus, chat, memory, felt):
    memory.grants = lambda claim: False
    await bus.publish(felt("hi"))
    assert (chat.requests, replies(bus), failures(bus)) == ([], [], [])


async def test_she_says_nothing_if_they_wrote_again_before_her_first_word(bus, chat, memory, felt):
    memory.grants = lambda claim: not claim.speaking
    chat.will_answer("Hello")
    await bus.publish(felt("hi"))
    assert (shown(bus), replies(bus), failures(bus)) == ("", [], [])


async def test_her_words_wait_for_the_verdict(bus, chat, memory, felt, monkeypatch):
    monkeypatch.setattr(handlers, "_VERDICT_SECONDS", 60)
    memory.awaits_verdict = True
    chat.will_answer("Hello")
    turn = asyncio.create_task(bus.publish(felt("hi")))
    await eventually(lambda: len(memory.claims) > 3)
    assert shown(bus) == ""

    memory.awaits_verdict = False
    await turn
    assert (shown(bus), memory.claims[-1].patient) == ("Hello", True)


async def test_she_speaks_without_a_verdict_that_is_late(bus, chat, memory, felt):
    memory.awaits_verdict = True
    chat.will_answer("Hello")
    await bus.publish(felt("hi"))
    assert (shown(bus), memory.claims[-1].patient) == ("Hello", False)


async def test_a_newer_turn_stops_an_older_one_without_an_error(bus, chat, felt):
    chat.will_answer(asyncio.Event())
    chat.will_answer("Both, then.")
    older = asyncio.create_task(bus.publish(felt("tea?", attempt=1)))
    await eventually(lambda: chat.requests)
    await bus.publish(felt("or coffee?", attempt=2))
    await older
    assert (replies(bus), failures(bus)) == (["Both, then."], [])


async def test_an_older_turn_that_arrives_late_leaves_the_newer_alone(bus, chat, felt):
    answer = asyncio.Event()
    chat.will_answer(answer, "Both, then.")
    newer = asyncio.create_task(bus.publish(felt("or coffee?", attempt=2)))
    await eventually(lambda: chat.requests)
    await bus.publish(felt("tea?", attempt=1))
    answer.set()
    await newer
    assert (replies(bus), len(chat.requests)) == (["Both, then."], 1)


@pytest.mark.parametrize("system_options", [{"turn_timeout": 0.05}])
async def test_a_reply_that_never_ends_fails_the_turn(bus, chat, felt):
    chat.will_answer(asyncio.Event())
    await bus.publish(felt("hi"))
    assert failures(bus) == ["model_timeout"]


async def test_an_answer_that_is_cut_short_keeps_its_whole_sentences(bus, chat, felt):
    chat.will_answer("<text>It rained. And th", Truncated())
    await bus.publish(felt("hi"))
    assert replies(bus) == ["It rained."]


async def test_an_answer_with_no_words_fails_the_turn(bus, chat, felt):
    chat.will_answer("<inner>hm</inner>")
    await bus.publish(felt("hi"))
    assert failures(bus) == ["model_incomplete"]


async def test_a_refusal_as_self_harm_brings_a_helpline_with_the_error(bus, chat, felt):
    chat.will_answer(ModelError("model_refused", "Declined.", category="self_harm"))
    await bus.publish(felt("hi"))

    [raised] = bus.published(NoticeRaised)
    [failed] = bus.published(TurnFailed)
    assert (raised.notices, failed.message) == ((HELPLINE,), "Call 988. Declined.")


async def test_a_plea_is_never_shown_to_someone_who_is_leaving(bus, chat, catalog, felt):
    chat.will_answer("Sleep well. Don't go yet!")
    await bus.publish(felt("good night Luna", cues={"leaving"}))
    assert (shown(bus), replies(bus)) == ("Sleep well.", ["Sleep well."])
    assert catalog.reads == 1


async def test_an_outreach_is_not_streamed_and_one_with_guilt_is_not_sent(bus, chat, felt):
    chat.will_answer("I saw a heron.")
    chat.will_answer("Have you forgotten about me?")
    await bus.publish(felt(attempt=1))
    await bus.publish(felt(attempt=2))
    assert (shown(bus), replies(bus), failures(bus)) == ("", ["I saw a heron."], ["model_rejected"])


async def test_a_model_that_rejects_a_photo_is_asked_again_without_it(bus, chat, felt):
    chat.will_answer(ModelError("model_rejected", "No pictures."))
    chat.will_answer("What does it show?")
    await bus.publish(felt("look", photos=["p1"]))

    assert [each.photos for each in chat.requests] == [(base64.b64encode(b"p1").decode(),), ()]
    assert replies(bus) == ["What does it show?"]


@pytest.mark.parametrize(
    ("answer", "modality"),
    [
        ('<photo of="a heron">Look</photo>', "photo"),
        ("<photo>Look</photo>", "text"),
        ("<voice>Look</voice>", "text"),
        ("<split>Look\nthere</split>", "split"),
    ],
)
async def test_a_modality_that_cannot_be_used_becomes_text(bus, chat, felt, answer, modality):
    chat.will_answer(answer)
    await bus.publish(felt("hi"))
    assert [replied.modality for replied in bus.published(TurnReplied)] == [modality]


async def test_abilities_follow_the_providers(bus):
    abilities = await bus.request(ReadAbilities(being=BEING))
    assert (abilities.model, abilities.voice, abilities.photos) == ("stand-in", False, True)


def requested(turn, modality):
    signals = Signals.of([0.5] * 8)
    return MediaRequested(
        being=BEING, at=START, turn=turn, modality=modality, text="a heron", signals=signals
    )


async def test_her_own_portrait_is_the_reference_for_a_photo(bus, memory, catalog, images, felt):
    catalog.picture = Portrait("image/png", picture())
    await bus.publish(requested(felt("hi").turn, "photo"))

    [reference] = images.references
    [photo] = memory.attached
    assert reference.startswith(b"\xff\xd8")
    assert (photo.content_type, photo.synthetic) == ("image/jpeg", True)


async def test_for_a_drawn_portrait_one_reference_is_made_and_kept(bus, catalog, images, felt):
    catalog.picture = Portrait("image/svg+xml", b"<svg/>")
    for _ in range(2):
        await bus.publish(requested(felt("hi").turn, "photo"))

    none, first, second = images.references
    assert none is None
    assert first == second


async def test_with_no_provider_memory_is_told_that_there_will_be_no_file(bus, memory, felt):
    await bus.publish(requested(felt("hi").turn, "voice"))
    assert memory.attached == [None]
