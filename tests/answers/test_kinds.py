import pytest

from uarcs.answers import AnswerFormat, detect_kind
from uarcs.core.errors import UarcsError

QUESTIONS = {
    "math": [
        "What is 17 * 23?",
        "2+2",
        "What is 100-37?",
        "What is 15% of 80?",
        "Solve 2x + 3 = 7",
        "Find $x$ if $x^2 = 4$.",
        "Ann has three pens and buys twice as many. How many has she now?",
        "Which is larger, 9.11 or 9.9?",
        "A bat and a ball cost $1.10. The bat costs $1 more than the ball. What does the ball cost?",
        "Let f(x) = 2x. (a) Find f(1). (b) Find f(2).",
        "Write the function $f(x) = x^2 + 2x$ in vertex form.",
    ],
    "choice": [
        "Which is a gas?\nA. iron\nB. helium",
        "Which is a gas? (A) iron (B) helium",
        "Which is a gas? a) iron b) helium",
        "Which is a gas? A. iron B. helium C. salt",
        "What is 2 + 2?\r\n(A) 3\r\n(B) 4",
    ],
    "code": [
        "Write a function that reverses a string.",
        "Implement quicksort in Python",
        "Write a Python script to parse a file into JSON.",
        'def add(a, b):\n    """Add two numbers."""\n',
    ],
    "json": [
        "List three colours as JSON.",
        "Return a JSON object with the name and age.",
        "Write JSON for a cat.",
    ],
    "text": [
        "What is the capital of France?",
        "What happened in 1066?",
        "What happened in 1914-1918?",
        "Who won the 2018 World Cup?",
        "Which country had the largest area in 1900?",
        "What is JSON?",
        "Explain how to parse a file with JSON in it.",
        "Write a poem of 4 lines about 2 cats.",
        "What is the function of the liver?",
        "Go from point A. Then where is point B. in this story?",
        "",
    ],
}


@pytest.mark.parametrize(
    ("kind", "question"), [(k, q) for k, questions in QUESTIONS.items() for q in questions]
)
def test_kind_is_detected(kind, question):
    assert detect_kind(question) == kind


def test_a_given_kind_overrides_detection():
    assert AnswerFormat.for_question("What is 2 + 2?", "text").kind == "text"


def test_an_unknown_kind_is_refused():
    with pytest.raises(UarcsError, match="math, choice"):
        AnswerFormat.for_question("", "number")
