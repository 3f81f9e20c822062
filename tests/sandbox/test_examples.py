import pytest

from uarcs.sandbox import run_tests, visible_tests


@pytest.mark.parametrize(
    ("question", "tests"),
    [
        ("Write f.\nassert f(1)==2\nassert f(1) == 2", ["assert f(1) == 2"]),
        ("So that `assert f(1) == 2` holds:\n- assert f(2)", ["assert f(1) == 2", "assert f(2)"]),
        ("assert f([1,\n   2]) == 3\nThanks.", ["assert f([1, 2]) == 3"]),
        ("assert math.isclose(f(1), 2)", ["import math\nassert math.isclose(f(1), 2)"]),
        ("assert f(lambda x: x, int)", ["assert f(lambda x: x, int)"]),
        ("def f(xs):\n    assert len(xs) > 0\nassert that it works", []),
        ('def f(x):\n    """\n    >>> f(1)\n    2\n    """', ["assert f(1) == 2"]),
        ('>>> f(1)\n"a" """', ["assert f(1) == 'a'"]),
        (">>> f(1)\n[1,\n 2]\nNote the order.", ["assert f(1) == [1, 2]"]),
        (">>> f(1,\n...   2)\n3", ["assert f(1, 2) == 3"]),
        (">>> f(1) == 2\n>>> f(1) or f(2)\n3", ["assert f(1) == 2", "assert (f(1) or f(2)) == 3"]),
        (">>> s = Stack()\n>>> s.push(1)\n>>> s.pop()\n1", ["s = Stack()\ns.push(1)\nassert s.pop() == 1"]),
        (">>> pop()\n1\n>>> pop()\n1", ["assert pop() == 1"] * 2),
        (">>> f(1)\nPoint(x=1)", ["assert repr(f(1)) == 'Point(x=1)'"]),
        (">>> f(1\n2\n>>> print(f(1))\n2\n>>> f(2)\nsome words\n>>>", []),
        ("What is 2 + 2?", []),
    ],
)
def test_visible_tests(question, tests):
    assert visible_tests(question) == tests


@pytest.mark.usefixtures("sandbox")
def test_an_example_may_show_an_exception():
    tests = visible_tests(">>> f(0)\nTraceback (most recent call last):\n  ...\nZeroDivisionError: no")
    assert run_tests("f = lambda x: 1 / x", tests).passed
    assert "should raise ZeroDivisionError" in run_tests("f = lambda x: x", tests).outcomes[0].message
