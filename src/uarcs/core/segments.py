"""The parts of a reply: its thinking, its words and its tool calls. Only this module knows their markers."""

import json
from typing import Any, NamedTuple

_TOOL_CALLS = "\0tool_calls\0"
"""Recordings store a reply as text, in which this stands between the words and the calls' JSON."""


class ThinkingMarkers(NamedTuple):
    opening: str
    closing: str


THINKING_MARKERS = [
    ThinkingMarkers("<think>", "</think>"),
    ThinkingMarkers("<thought>", "</thought>"),
    ThinkingMarkers("[THINK]", "[/THINK]"),
]
"""A reply that starts with no opening has the first row's, which a server's template may have written."""


class Segments(NamedTuple):
    thinking: str
    """It includes its markers, and is empty for a reply that has none."""
    words: str
    tool_calls: str | None
    """Their JSON, which may have been cut off."""
    markers: ThinkingMarkers

    @property
    def still_thinking(self) -> bool:
        return not self.thinking.endswith(self.markers.closing) and bool(self.thinking)

    @property
    def thought(self) -> bool:
        """Some models write an empty pair of markers when they are told not to think."""
        inner = self.thinking.strip().removeprefix(self.markers.opening).removesuffix(self.markers.closing)
        return bool(inner.strip())


def segments_of(text: str) -> Segments:
    said, called, calls = text.partition(_TOOL_CALLS)
    start = said.lstrip()
    markers = next((each for each in THINKING_MARKERS if start.startswith(each.opening)), THINKING_MARKERS[0])
    before, closing, words = said.rpartition(markers.closing)
    thinking, words = (said, "") if markers.opening in words else (before + closing, words)
    return Segments(thinking, words, calls if called else None, markers)


def words_of(text: str) -> str:
    """What a client is shown of a reply: all but its tool calls."""
    return text.partition(_TOOL_CALLS)[0]


def without_reasoning(text: str) -> str:
    return text[len(segments_of(text).thinking) :]


def with_tool_calls(words: str, calls: Any) -> str:
    """A reply's text. The model's words cannot spell the marker."""
    words = words.replace(_TOOL_CALLS[0], "")
    return words + _TOOL_CALLS + json.dumps(calls) if calls else words
