"""OpenAI's Chat Completions format."""

import time
from dataclasses import asdict
from typing import Any

from uarcs.answers.tool_calls import tool_calls_in
from uarcs.api.events import Event, Heartbeat, Text
from uarcs.core.segments import words_of
from uarcs.search.result import Result
from uarcs.server.errors import Refusal
from uarcs.server.front import Front, frame
from uarcs.server.requests import Chat


class ChatCompletions(Front):
    path, id_prefix = "/v1/chat/completions", "chatcmpl-"

    def read(self, body: Any) -> Chat:
        self._created = int(time.time())
        return Chat.parse(body)

    def whole(self, result: Result) -> dict[str, Any]:
        message, reason = _message(result)
        choice = {"index": 0, "message": message, "finish_reason": reason, "logprobs": None}
        return self._envelope("chat.completion", [choice]) | _beside(result)

    def opening(self) -> str:
        return self._delta({"role": "assistant", "content": ""})

    def frames(self, event: Event | Refusal) -> str:
        match event:
            case Text(text):
                return self._delta({"content": text})
            case Heartbeat():
                return ": searching\n\n"
            case Refusal():
                return frame(self.error(event))
        (message, reason), beside = _message(event), _beside(event)
        calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls", ()))]
        frames = (self._delta({"tool_calls": calls}) if calls else "") + self._delta({}, reason, **beside)
        if self._usage_apart:
            frames += frame(self._envelope("chat.completion.chunk", []) | beside)
        return frames + "data: [DONE]\n\n"

    @property
    def _usage_apart(self) -> bool:
        """The usage then has a chunk of its own, and must be in no other, or it would be counted twice."""
        return bool((self.chat.stream_options or {}).get("include_usage"))

    def _delta(self, delta: dict[str, Any], reason: str | None = None, **beside: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        chunk = self._envelope("chat.completion.chunk", [choice]) | beside
        return frame(chunk | {"usage": None} if self._usage_apart else chunk)

    def _envelope(self, kind: str, choices: list[dict[str, Any]]) -> dict[str, Any]:
        about = {"id": self.id, "object": kind, "created": self._created, "model": self.model}
        return about | {"choices": choices}


def _message(result: Result) -> tuple[dict[str, Any], str]:
    """The assistant's message, and the finish reason."""
    words = words_of(result.text)
    if result.answer and (calls := tool_calls_in(result.text)):
        return {"role": "assistant", "content": words or None, "tool_calls": calls}, "tool_calls"
    finished = any(each.ending == "finished" and each.text == result.text for each in result.candidates)
    return {"role": "assistant", "content": words}, "stop" if finished else "length"


def _beside(result: Result) -> dict[str, Any]:
    usage = result.usage
    prompt = usage.prompt_tokens + usage.verifier_tokens
    fields = ("answer", "confidence", "ending", "votes", "forced", "notes", "measures")
    return {
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": usage.generated_tokens,
            "total_tokens": prompt + usage.generated_tokens,
        },
        "uarcs": {name: getattr(result, name) for name in fields} | {"usage": asdict(usage)},
    }
