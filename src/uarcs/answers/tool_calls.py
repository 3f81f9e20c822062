"""Tool calls as a reply's text, so that they can be voted on like any other answer."""

import json
from dataclasses import dataclass
from typing import Any

from uarcs.answers.format import AnswerFormat
from uarcs.core.segments import segments_of

_CALLS = '{"tool_calls": ['


def tool_calls_in(text: str) -> list[dict[str, Any]] | None:
    """A reply's tool calls in OpenAI's form, or None for a reply in words."""
    calls = segments_of(text).tool_calls
    try:
        return None if calls is None else list(json.loads(calls))
    except ValueError:
        return None


@dataclass(frozen=True)
class WithToolCalls:
    """Calls are the same if their names and the values of their arguments are, in any order."""

    words: AnswerFormat

    def extract(self, text: str) -> str | None:
        if segments_of(text).tool_calls is None:
            return self.words.extract(text)
        try:
            functions = [call["function"] for call in tool_calls_in(text) or ()]
            calls = [
                {"name": each["name"], "arguments": json.loads(each["arguments"] or "{}")}
                for each in functions
            ]
        except ValueError, KeyError, TypeError:
            return None
        listed = ", ".join(sorted(json.dumps(call, sort_keys=True) for call in calls))
        return f"{_CALLS}{listed}]}}" if calls else None

    def compare_quickly(self, a: str, b: str) -> bool | None:
        return a == b if a.startswith(_CALLS) or b.startswith(_CALLS) else self.words.compare_quickly(a, b)

    def equivalent(self, a: str, b: str) -> bool:
        return self.words.equivalent(a, b)
