import pytest
from hypothesis import given
from hypothesis import strategies as st

from openher_actor.reply.parser import parse, preview

STRUCTURED = [
    "<inner>secret</inner>\n<text>Hi there!</text>",
    "<INNER>secret</INNER> Hi there!",
    "<inner>secret\n<text>Hi there!",
    "<inner>secret</inner><text>Hi there!</te",
    "<inner>secret\nReply: still secret</inner><text>Hi there!</text>",
    "<inner>secret</inner><text>Hi there!</text>\nNote: a secret about this reply",
    "<text>Hi there!</text><inner>secret</inner>",
    "```xml\n<inner>secret</inner>\n<text>Hi there!</text>\n```",
    "<thought>secret</thought><reply>Hi there!</reply>",
    "<notes>secret</notes>Hi there!",
    "<inner>x</inner>\nsecret\n<text>Hi there!</text>",
    "<inner_thought>secret</inner_thought><text>Hi there!</txt>",
    "<inner>keep my <text> short, secret</inner><text>Hi there!<",
    "Okay, the user is secret.</think>Hi there!",
    "Thought: one\n\nsecret\nReply: Hi there!",
    "Thought: secret\n\nHi there!",
    "**Inner monologue:** secret\n**Reply:** Hi there!",
    "[inner] secret\n[text] Hi there!",
    "【内心独白】secret\n【最终回复】Hi there!\n【表达方式】文字",
]
PLAIN = ["I <3 you", "a < b > c", "x <", "<b>bold</b>", "in", "2 * 3", "Wow.\nThought: you knew"]


def previews(text, trust_plain=True):
    return [preview(text[:end], trust_plain=trust_plain) for end in range(len(text) + 1)]


@pytest.mark.parametrize("text", STRUCTURED)
def test_only_her_words_are_ever_shown(text):
    reply = parse(text)

    assert reply.words == "Hi there!"
    assert "secret" in reply.monologue
    assert all("Hi there!".startswith(shown) for shown in previews(text))


@pytest.mark.parametrize("text", PLAIN)
def test_a_reply_with_no_structure_is_plain_words(text):
    assert parse(text) == ("", text)
    assert all(text.startswith(shown) for shown in previews(text))


@pytest.mark.parametrize(
    "text",
    [
        "secret</inner><text>Hi</text>",
        "secret</think>Hi",
        "secret\n<text>Hi</text>",
        "secret, use <inner> then <text></think><inner>x</inner><text>Hi</text>",
    ],
)
def test_a_thought_with_no_opening_tag_is_not_shown_either(text):
    assert parse(text).words == "Hi"
    assert all("Hi".startswith(shown) for shown in previews(text, trust_plain=False))


def test_plain_words_stream_and_labels_among_her_words_are_words():
    assert previews("Good morning")[7] == "Good mo"
    assert parse("<text>beauty\ninner: kindness</text>").words == "beauty\ninner: kindness"


WORDS = st.text("ab <>/3\n:*好`[", max_size=20).filter(lambda text: "``" not in text)


@given(WORDS, WORDS)
def test_whatever_she_thinks_and_says_the_preview_only_grows_toward_her_words(thought, said):
    text = f"<inner>{thought}secret</inner><text>{said}.</text>"
    words = parse(text).words

    assert words == f"{said}.".strip()
    assert all(words.startswith(shown) for shown in previews(text))
