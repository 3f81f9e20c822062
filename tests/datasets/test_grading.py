import pytest

from uarcs.core.errors import UarcsError
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import Problem


@pytest.mark.parametrize(
    ("question", "key", "answer", "verdict"),
    [
        ("What is 600 * 2?", "$1,200", "1200", True),
        ("What is 600 * 2?", "1200", "120", False),
        ("What is 600 * 2?", "1200", None, False),
        ("Gas?\nA. iron\nB. neon", "neon", "B", True),
        ("What is the capital of France?", "Paris", "paris.", True),
    ],
)
def test_grading(question, key, answer, verdict):
    assert is_correct(Problem("0", question, key, None), answer) is verdict


def test_a_problem_without_a_key_is_not_counted_as_wrong():
    with pytest.raises(UarcsError, match="no answer to grade by"):
        is_correct(Problem("0", "Q", None, None), "1")
