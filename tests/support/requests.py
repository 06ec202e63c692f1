"""A plain request for a chat model."""

from openher_models.chat.types import ChatRequest

CHAT = ChatRequest(
    system="Answer in JSON if asked.",
    messages=[
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": "hello"},
        {"role": "user", "content": "你好"},
    ],
    max_tokens=50,
    temperature=0.9,
)
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
