from datetime import timedelta

from openher_contracts.bus.commands import DeleteMessage, ImportHistory
from openher_contracts.bus.queries import Export, ExportMessages, ReadMessages, SearchMemories
from openher_contracts.frames import Reload
from openher_contracts.memories import PastMessage
from tests.support.system import START


def past(*texts):
    long_ago = START - timedelta(days=400)
    return [
        PastMessage(id=f"p{number}", role="user", text=text, at=long_ago + timedelta(hours=number))
        for number, text in enumerate(texts)
    ]


async def test_an_import_is_stored_once_and_can_be_searched_at_once(memory):
    messages = past("We sailed to Zanzibar", "It rained")
    first = await memory.ask(ImportHistory, messages=messages)
    again = await memory.ask(ImportHistory, messages=messages)

    assert (first.imported, again.imported, again.already_known) == (2, 0, 2)
    assert memory.take_frames() == [Reload()]
    found = await memory.ask(SearchMemories, text="Zanzibar", limit=5)
    assert found.memories[0].text == "We sailed to Zanzibar"


async def test_old_messages_imported_later_are_not_taken_for_the_latest(memory):
    await memory.exchange("m1", "today")
    await memory.ask(ImportHistory, messages=past("long ago"))
    await memory.say("m2")
    assert [each.text for each in memory.recalled.context.history] == ["today", "Hi."]


async def test_paging_goes_on_past_deleted_messages(memory):
    await memory.ask(ImportHistory, messages=past("one", "two", "three"))
    await memory.ask(DeleteMessage, id="p1")

    first = await memory.ask(ReadMessages, after=0, limit=2)
    second = await memory.ask(ReadMessages, after=first.through, limit=2)
    assert ([each.text for each in first.messages], first.more) == (["one"], True)
    assert ([each.text for each in second.messages], second.more) == (["three"], False)


async def test_an_export_has_every_message_with_her_monologues(memory):
    await memory.ask(ImportHistory, messages=past(*["filler"] * 99))
    await memory.exchange("m1")

    first = await memory.ask(ExportMessages, after=0)
    second = await memory.ask(ExportMessages, after=first.through)
    assert (len(first.messages), first.more, second.more) == (100, True, False)
    assert [each.monologue for each in second.messages] == ["Hm."]
    assert (await memory.ask(Export)).parts.keys() == {
        "memories",
        "summary",
        "occasions",
        "themes",
        "reminders",
        "everos",
    }
