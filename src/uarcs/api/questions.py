"""From what the user asks to what the model is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uarcs.answers import AnswerFormat, Kind
from uarcs.core.backend import Message
from uarcs.core.defaults import MOST_QUESTION_CHARS
from uarcs.core.errors import UarcsError

Question = str | Sequence[Mapping[str, str]]

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


@dataclass(frozen=True)
class Style:
    """How solutions with one kind of answer are written and compared."""

    max_tokens: int
    cue: str = ""
    comparable: bool = True


_BOX_CUE = "\n\nThe answer is \\boxed{"
STYLES: dict[Kind, Style] = {
    "math": Style(512, _BOX_CUE),
    "choice": Style(512, _BOX_CUE),
    "json": Style(1024),
    "code": Style(1024, comparable=False),
    "text": Style(1024, comparable=False),
}


@dataclass(frozen=True)
class Asked:
    messages: tuple[Message, ...]
    answers: AnswerFormat
    style: Style


def ask(question: Question, kind: Kind | None, instruction: str | None) -> Asked:
    *earlier, last = _messages(question)
    answers = AnswerFormat.for_question(last["content"], kind)
    content = f"{last['content']}\n\n{instruction}" if instruction else last["content"]
    return Asked((*earlier, {"role": "user", "content": content}), answers, STYLES[answers.kind])


def _messages(question: Question) -> list[Message]:
    given = [{"role": "user", "content": question.strip()}] if isinstance(question, str) else question
    if not isinstance(given, Sequence) or not all(map(_is_message, given)):
        raise UarcsError(
            'A question is a string, or a list of {"role": ..., "content": "..."} messages '
            f"whose roles are {', '.join(_ROLES)}."
        )
    if sum(len(message["content"]) for message in given) > MOST_QUESTION_CHARS:
        raise UarcsError(f"The question is longer than {MOST_QUESTION_CHARS:,} characters; shorten it.")
    if not given or not given[-1]["content"].strip():
        raise UarcsError('The question is empty; give one, as in: uarcs solve "What is 17 * 23?"')
    if given[-1]["role"] != "user":
        raise UarcsError(
            "The last message must be the user's; add the question as a message with role 'user'."
        )
    # Bytes that were not UTF-8 arrive as lone surrogates, which no tokenizer takes.
    return [
        {"role": _ROLES[m["role"]], "content": m["content"].encode(errors="replace").decode()} for m in given
    ]


def _is_message(item: object) -> bool:
    return isinstance(item, Mapping) and item.get("role") in _ROLES and isinstance(item.get("content"), str)
