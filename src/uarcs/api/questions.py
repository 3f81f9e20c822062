"""From what the user asks to what the model is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uarcs.answers import AnswerFormat, Kind
from uarcs.core.backend import Message
from uarcs.core.defaults import MOST_QUESTION_CHARS
from uarcs.core.errors import PromptTooLong, UarcsError

Question = str | Sequence[Mapping[str, Any]]

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
_FIELDS = ("name", "tool_calls", "tool_call_id")


@dataclass(frozen=True)
class PreparedQuestion:
    messages: tuple[Message, ...]
    answers: AnswerFormat


def ask(question: Question, kind: Kind | None, instruction: str | None) -> PreparedQuestion:
    messages = _messages(question)
    last = next(message for message in reversed(messages) if message["role"] == "user")
    answers = AnswerFormat.for_question(last["content"], kind)
    if instruction:
        last["content"] += f"\n\n{instruction}"
    return PreparedQuestion(tuple(messages), answers)


def _messages(question: Question) -> list[Message]:
    given = [{"role": "user", "content": question.strip()}] if isinstance(question, str) else question
    if not isinstance(given, Sequence) or not all(
        isinstance(each, Mapping) and str(each.get("role")) in _ROLES for each in given
    ):
        raise UarcsError(
            'A question is a string, or a list of {"role": ..., "content": "..."} messages '
            f"whose roles are {', '.join(_ROLES)}."
        )
    messages = [
        {"role": _ROLES[each["role"]], "content": _text(each)}
        | {name: each[name] for name in _FIELDS if each.get(name)}
        for each in given
    ]
    if sum(len(message["content"]) for message in messages) > MOST_QUESTION_CHARS:
        raise PromptTooLong(f"The question is longer than {MOST_QUESTION_CHARS:,} characters; shorten it.")
    if messages and messages[-1]["role"] not in ("user", "tool"):
        raise UarcsError("The last message must be the user's or a tool's; add one with the role 'user'.")
    if not next((each["content"] for each in reversed(messages) if each["role"] == "user"), "").strip():
        raise UarcsError('The question is empty; give one, as in: uarcs solve "What is 17 * 23?"')
    return messages


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if content is None and message.get("tool_calls"):
        return ""
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise UarcsError(
            "A message's `content` is a string or a list of text parts; nothing else is supported."
        )
    # Bytes that were not UTF-8 arrive as lone surrogates, which no tokenizer takes.
    return content.encode(errors="replace").decode()
