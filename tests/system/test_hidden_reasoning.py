"""A model's reasoning stays with the model."""

from tests.support.model_server import Answer
from tests.support.system import until


async def test_reasoning_split_anywhere_reaches_no_client_history_or_voice(
    media_system, model, media
):
    user, text = media_system.user(), "<think>private</think>Morning!"
    splits = [[text[:cut], text[cut:]] for cut in range(1, len(text))]
    answers = [*splits, ["<thi", "nk>private</t", "hink>Morning!"], ["Morning! <", "3"]]
    expected = ["Morning!"] * (len(answers) - 1) + ["Morning! <3"]
    model.replies.extend(map(Answer, answers))
    async with user.connect() as talk:
        for words in expected:
            await talk.say("hello")
            frames = await until(talk, "message", role="being")
            assert "".join(frame.text for frame in frames if frame.type == "delta") == words
        assert [each["text"] for each in await user.history()][1::2] == expected

        model.replies.append(Answer(["<voice><thi", "nk>private</t", "hink>Morning!</voice>"]))
        await talk.say("send me a voice message")
        await until(talk, "media")
    assert [said for said, _ in media.spoken] == ["Morning!"]


async def test_reasoning_whose_end_alone_is_marked_is_neither_shown_nor_kept(own_system, model):
    user = own_system.user()
    model.replies.extend([Answer(["So they greet me.", 0.2, "</think>", "Morning!"])] * 2)
    async with user.connect() as talk:
        for _ in range(2):
            await talk.say("hello")
            frames = await until(talk, "message", role="being")
            assert "".join(frame.text for frame in frames if frame.type == "delta") == "Morning!"
    assert "So they greet me" not in str(model.prompts)
