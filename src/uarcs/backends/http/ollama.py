"""Ollama's own chat route. Its OpenAI route cuts a long prompt without a word, and ignores many settings."""

import json
from contextlib import suppress
from typing import Any

from uarcs.core.backend import TEMPLATE_SWITCHES, Message

ROUTE = "api/chat"

_OPTIONS = ("temperature", "seed", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty")
_AS_THEY_ARE = ("model", "tools", "logprobs", "top_logprobs")
_TRANSLATED = (
    "messages",
    "max_tokens",
    "stop",
    "stream",
    "stream_options",
    "response_format",
    "reasoning_effort",
)


def native(body: dict[str, Any]) -> dict[str, Any]:
    # Its OpenAI route has this default too.
    options = {"top_p": 1.0, "num_predict": body["max_tokens"]} | _some(body, _OPTIONS)
    if stop := body.get("stop"):
        options["stop"] = [stop] if isinstance(stop, str) else stop
    sent = _some(body, _AS_THEY_ARE) | {
        "messages": [_message(each) for each in body["messages"]],
        "options": options,
        "stream": bool(body.get("stream")),
        "truncate": False,
        "shift": False,
    }
    if (form := body.get("response_format") or {}).get("type") in ("json_object", "json_schema"):
        sent["format"] = form.get("json_schema", {}).get("schema") or "json"
    if effort := body.get("reasoning_effort"):
        sent["think"] = effort != "none" and effort
    elif "enable_thinking" in body.get(TEMPLATE_SWITCHES, {}):
        sent["think"] = body[TEMPLATE_SWITCHES]["enable_thinking"]
    return sent


def ignored(body: dict[str, Any]) -> list[str]:
    """The settings for which Ollama has nothing."""
    asked = {name for name, value in body.items() if value != "auto"} | body.get(TEMPLATE_SWITCHES, {}).keys()
    return sorted(asked - {*_OPTIONS, *_AS_THEY_ARE, *_TRANSLATED, TEMPLATE_SWITCHES, "enable_thinking"})


def as_completion(reply: dict[str, Any]) -> dict[str, Any]:
    """A whole reply, or one line of a stream, in OpenAI's shape."""
    if reply.get("error"):
        return reply
    said = reply["message"]
    calls = [
        {
            "id": call.get("id") or f"call_{number}",
            "type": "function",
            "function": {
                "name": call["function"]["name"],
                "arguments": json.dumps(call["function"]["arguments"]),
            },
        }
        for number, call in enumerate(said.get("tool_calls") or ())
    ]
    message = {"content": said.get("content"), "reasoning": said.get("thinking"), "tool_calls": calls}
    choice = {
        "message": message,
        "delta": message,
        "finish_reason": reply.get("done_reason"),
        "logprobs": {"content": reply.get("logprobs")},
    }
    usage = {"prompt_tokens": reply.get("prompt_eval_count"), "completion_tokens": reply.get("eval_count")}
    return {"choices": [choice], "usage": usage}


def _message(message: Message) -> Message:
    """It takes a call's arguments as an object, not as JSON text."""
    calls = []
    for call in message.get("tool_calls") or ():
        # A call that is malformed is left for the server to refuse.
        with suppress(LookupError, TypeError, ValueError):
            call = call | {
                "function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
            }
        calls.append(call)
    return message | {"tool_calls": calls} if calls else message


def _some(body: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: body[name] for name in names if name in body}
