import json
from datetime import UTC, datetime

import pytest

from openher_gateway.problems import Problem
from openher_gateway.sillytavern.chat_file import read_chat

HEADER = {"user_name": "Sam", "character_name": "Wren", "chat_metadata": {}}


def chat(*rows, newline="\n"):
    return newline.join(json.dumps(row, ensure_ascii=False) for row in (HEADER, *rows)).encode()


def row(**fields):
    return {
        "name": "Sam",
        "is_user": True,
        "mes": "hi\u2028you",
        "send_date": 1717599600000,
    } | fields


def hers(mes, **fields):
    return row(**{"name": "Wren", "is_user": False, "mes": mes} | fields)


def read(data, timezone=None):
    return read_chat(data, timezone, her_name="Luna", now=datetime(2030, 1, 1, tzinfo=UTC))


def texts(found):
    return [each.text for each in found.messages]


@pytest.mark.parametrize(
    "date",
    [
        1717599600000,
        1717599600000.0,
        "1717599600",
        "June 5, 2024 4:00pm",
        "June 5, 2024 4:00\u202fPM",
        "2024-6-5 @16h 00m 00s 123ms",
        "2024-06-05@16h00m00s",
        "2024-06-05T15:00:00.000Z",
    ],
)
def test_every_form_of_date_is_the_same_moment(date):
    [message] = read(chat(row(send_date=date)), "Europe/Lisbon").messages
    assert message.at.timestamp() == 1717599600


def test_a_chat_reads_the_same_however_it_was_saved_and_keeps_its_ids_as_it_grows():
    rows = [row(), row(), hers("hello", swipes=["a", "b"])]
    clean = read(chat(*rows))
    grown = read(b"\xef\xbb\xbf" + chat(*rows, row(), newline="\r\n\r\n"))

    assert [each.role for each in clean.messages] == ["user", "user", "being"]
    assert (len({each.id for each in clean.messages}), clean.left_out, clean.changed) == (3, (), ())
    assert grown.messages[:3] == clean.messages
    assert read(chat(*rows, newline="\r")) == clean
    assert read(chat(*rows).replace(b"false", b'"false"')) == clean


def test_messages_keep_the_ids_that_they_had_when_hidden_ones_were_dropped():
    rows = [row(is_system=True), row(), hers("<think>hm</think>Hi {{user}}"), hers("Yo", name="B")]
    hidden, *shown = [each.id for each in read(chat(*rows)).messages]

    assert shown == [
        "st-f8e40eb2160eb4b64fbe7170e980b577-1",
        "st-8817dba73ec149e09676b73125b499f2-1",
        "st-1dce4ab8fbc89b7be93884b15c3e741f-1",
    ]
    assert hidden == shown[0].removesuffix("1") + "2"


def test_hidden_messages_are_imported_and_only_the_apps_notices_are_left_out():
    hidden = [row(mes="one", is_system=True), hers("two", is_system=True, extra={"api": "x"})]
    notices = [
        hers("Commands:", is_system=True, name="SillyTavern System"),
        hers("to do", is_system=True, name="Note", extra={"type": "comment"}),
    ]
    found = read(chat(*hidden, *notices * 15, row(mes="three")))

    [note] = found.left_out
    assert (texts(found), found.changed) == (["one", "two", "three"], ())
    assert (note.count, note.lines, "notice" in note.reason) == (30, tuple(range(4, 24)), True)


@pytest.mark.parametrize("her", ["Luna", "Luna Park", "Wren"])
def test_other_speakers_are_named(her):
    rows = [
        hers("I hate cats.", name="Bram"),
        hers("{{char}} is a smith.", name="Bram"),
        hers("I love cats.", name=her),
        hers("Night falls.", name="System", is_system=True, extra={"type": "narrator"}),
    ]
    found = read(chat(*rows))

    assert texts(found) == [
        "Bram: I hate cats.",
        "Bram: Bram is a smith.",
        "I love cats.",
        "System: Night falls.",
    ]
    assert found.changed[0].lines == (2, 3, 5)


@pytest.mark.parametrize(
    ("line", "read_as", "reason"),
    [
        (row(mes="x" * 16_001), ["x" * 16_000, "x"], "split"),
        (row(mes="hi \ud83d"), ["hi \ufffd"], "half of an emoji"),
        (row(mes="hi", send_date=None), ["hi"], "date is missing"),
        (row(mes="hi", send_date="June 5, 2042 4:00pm"), ["hi"], "in the future"),
        (row(mes="see", extra={"image": "a.png"}), ["see"], "picture or file"),
        (hers("<think>A plan.</think>\nHello."), ["Hello."], "thinking"),
        (hers("{{User}}, I am {{char}}."), ["Sam, I am Wren."], "filled in"),
        (hers("<think>Cut off"), [], "no words"),
        (row(mes="\u200b"), [], "no words"),
        (row(mes={"text": "hi"}), [], "not text"),
        (row(is_user=None), [], "no is_user"),
        ({"Mes": "hi"}, [], "not a message"),
        ([1], [], "not a message"),
        ('{"mes": "cut', [], "not a line of JSON"),
        ("[" * 100_000, [], "not a line of JSON"),
    ],
    ids=range(15),
)
def test_an_odd_line_is_read_or_left_out_and_is_reported(line, read_as, reason):
    odd = line if isinstance(line, str) else json.dumps(line)
    found = read(chat(row(mes="first")) + f"\n{odd}\n{json.dumps(row(mes='last'))}".encode())

    [note] = found.changed if read_as else found.left_out
    assert (texts(found), note.lines) == (["first", *read_as, "last"], (3,))
    assert reason in note.reason
    assert len({each.id for each in found.messages}) == len(found.messages)


@pytest.mark.parametrize(
    ("written", "read_as", "lines"),
    [
        (["2024-01", "2026-01", "2024-02", "2024-03"], [1, 2, 2, 3], (3,)),
        (["2026-01", "2024-02", "2024-03"], [2, 2, 3], (2,)),
        (["2024-02", "2024-03", "2020-01", "2024-04"], [2, 3, 3, 4], (4,)),
        (["2024-02", "2024-03", "2020-01"], [2, 3, 3], (4,)),
        (["none", "2024-02", "none", "2024-04"], [2, 2, 2, 4], (2, 4)),
    ],
)
def test_a_stray_date_moves_no_other(written, read_as, lines):
    found = read(chat(*(row(send_date=f"{month}-01") for month in written)))

    assert [(each.at.year, each.at.month) for each in found.messages] == [
        (2024, m) for m in read_as
    ]
    assert [note.lines for note in found.changed] == [lines]


def test_a_date_without_dashes_is_not_taken_for_seconds_since_1970():
    [message] = read(chat(row(send_date="20240605"))).messages
    assert str(message.at.date()) == "2024-06-05"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (chat(row(send_date="soon")), "Line 2: its send_date"),
        (chat(row(is_user=None)), "Line 2: it has no is_user"),
        (json.dumps([row()], indent=2).encode(), "Export the chat as JSONL"),
        (chat(), "no messages"),
        (chat(row()).decode().encode("utf-16"), "not UTF-8"),
        (b"{}\n" * 3_000_000, "over 200,000 lines"),
        (chat(row(name="S" * 80, mes="<user>" * 200_000)), "filled in, the chat is too long"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_imported_is_refused_with_its_cause(data, cause):
    with pytest.raises(Problem) as caught:
        read(data)
    assert cause in caught.value.frame.message
