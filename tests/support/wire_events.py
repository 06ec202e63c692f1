"""The events with which the stand-in server answers, on each wire."""

import json

TOKENS_IN, TOKENS_OUT = 70, 5


class OpenAI:
    content_type = "text/event-stream"
    endings = {"done": "stop", "truncated": "length", "refused": "content_filter"}

    def line(self, event):
        data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
        return f"data: {data}\n\n"

    def _chunk(self, *choices, **more):
        named = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return named | {"choices": list(choices)} | more

    def _delta(self, reason=None, **delta):
        return self._chunk({"index": 0, "delta": delta, "finish_reason": reason})

    def start(self):
        return [self._delta(role="assistant", content="")]

    def thought(self):
        return [self._delta(content=None, reasoning_content="hidden")]

    def text(self, text):
        return [self._delta(content=text)]

    def end(self, ending):
        usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
        usage["total_tokens"] = TOKENS_IN + TOKENS_OUT
        return [self._delta(self.endings[ending]), self._chunk(usage=usage), "[DONE]"]


class Claude(OpenAI):
    endings = {"done": "end_turn", "truncated": "max_tokens", "refused": "refusal"}

    def line(self, event):
        name = event.get("type") if isinstance(event, dict) else None
        return (f"event: {name}\n" if name else "") + super().line(event)

    def _delta(self, **delta):
        return [{"type": "content_block_delta", "index": 0, "delta": delta}]

    def start(self):
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
        message["usage"] = {"input_tokens": TOKENS_IN, "output_tokens": 1}
        block = {"type": "text", "text": ""}
        return [
            {"type": "message_start", "message": message},
            {"type": "ping"},
            {"type": "content_block_start", "index": 0, "content_block": block},
        ]

    def thought(self):
        return self._delta(type="thinking_delta", thinking="hidden")

    def text(self, text):
        return self._delta(type="text_delta", text=text)

    def end(self, ending):
        delta = {"stop_reason": self.endings[ending]}
        return [
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": delta, "usage": {"output_tokens": TOKENS_OUT}},
            {"type": "message_stop"},
        ]


class Gemini(OpenAI):
    endings = {"done": "STOP", "truncated": "MAX_TOKENS", "refused": "SAFETY"}

    def _part(self, **part):
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}}]}]

    def start(self):
        return []

    def thought(self):
        return self._part(text="hidden", thought=True)

    def text(self, text):
        return self._part(text=text)

    def end(self, ending):
        return [{"candidates": [{"finishReason": self.endings[ending]}]}]


class Ollama:
    content_type = "application/x-ndjson"

    def line(self, event):
        return json.dumps(event, ensure_ascii=False) + "\n"

    def _message(self, **fields):
        message = {"role": "assistant", "content": ""} | fields
        return {"model": "m", "message": message, "done": False}

    def start(self):
        return []

    def thought(self):
        return [self._message(thinking="hidden")]

    def text(self, text):
        return [self._message(content=text)]

    def end(self, ending):
        reason = "length" if ending == "truncated" else "stop"
        tokens = {"prompt_eval_count": TOKENS_IN, "eval_count": TOKENS_OUT}
        return [self._message() | {"done": True, "done_reason": reason} | tokens]


def wire_of(provider):
    return {"claude": Claude, "gemini": Gemini, "ollama": Ollama}.get(provider, OpenAI)()
