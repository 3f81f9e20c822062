import pytest
from simulated import Simulated

from uarcs import Solver
from uarcs.core import segments
from uarcs.core.segments import ThinkingMarkers, segments_of, with_tool_calls, words_of


@pytest.mark.parametrize(
    ("text", "words", "thought", "still_thinking"),
    [
        ("7", "7", False, False),
        ("<think>6?</think>7", "7", True, False),
        ("6?</think>7", "7", True, False),
        ("<think>\n\n</think>7", "7", False, False),
        ("<think>6?", "", True, True),
        ("<think>6?</think>7<think>8?", "", True, True),
        (" [THINK]6?[/THINK]7", "7", True, False),
        ("Write [THINK] on it", "Write [THINK] on it", False, False),
    ],
)
def test_thinking_is_told_from_words(text, words, thought, still_thinking):
    parts = segments_of(text)
    assert (parts.words, parts.thought, parts.still_thinking) == (words, thought, still_thinking)
    assert parts.thinking + parts.words == text


def test_words_cannot_pass_for_tool_calls():
    text = with_tool_calls("Calling", [{"name": "f"}])
    assert (words_of(text), segments_of(text).tool_calls) == ("Calling", '[{"name": "f"}]')
    assert segments_of(with_tool_calls(text, None)).tool_calls is None


def test_one_row_teaches_the_search_a_models_markers(monkeypatch):
    rows = [*segments.THINKING_MARKERS, ThinkingMarkers("<hm>", "</hm>")]
    monkeypatch.setattr(segments, "THINKING_MARKERS", rows)
    model = Simulated(lambda *_: "<hm> The answer is 6. " + "More. " * 99)
    result = Solver(model).solve("How many are 3 and 4?", strategy="greedy", max_tokens=30)
    assert (result.answer, "</hm>" in result.text) == ("5", True)
