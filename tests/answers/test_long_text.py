import time

import pytest

from uarcs.answers import KINDS, AnswerFormat

PASSAGE = "The 12 cats sat on 345 mats. " * 100_000


@pytest.mark.parametrize(
    ("ask", "kind"),
    [
        ("How many cats are there?", "math"),
        ("List the animals as JSON.", "json"),
        ("Which sat?\nA. cats\nB. dogs", "choice"),
    ],
)
def test_what_is_asked_is_found_on_either_side_of_a_long_passage(ask, kind):
    for question in (f"{ask}\n{PASSAGE}", f"{PASSAGE}\n{ask}"):
        started = time.thread_time()
        answers = AnswerFormat.for_question(question)
        answers.extract("So there are 2 million cats.")
        assert time.thread_time() - started < 0.3
        assert (answers.kind, answers.question) == (kind, question)


@pytest.mark.parametrize(
    ("kind", "ending", "answer"),
    [
        ("math", "So 7 are left.", "7"),
        ("math", "It is \\boxed{7}. " + PASSAGE[:50_000], "7"),
        ("choice", "That leaves (B).", "B"),
        ("text", "The answer is cats.", "cats"),
        ("json", '{"cats": 7}', '{"cats": 7}'),
        ("code", "```python\ndef cats(): ...\n```", "def cats(): ..."),
    ],
    ids=lambda value: value[:12],
)
def test_a_long_reply_gives_its_answer_quickly(kind, ending, answer):
    started = time.thread_time()
    assert AnswerFormat.for_question("", kind).extract(PASSAGE + ending) == answer
    assert time.thread_time() - started < 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_long_answers_are_compared_quickly(kind):
    started = time.thread_time()
    assert AnswerFormat.for_question("", kind).compare_quickly(PASSAGE, PASSAGE + "And 1 dog.") is False
    assert time.thread_time() - started < 0.3
