import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uarcs.core.segmenter import first_cut, split_steps, step_starts

FRAGMENTS = [
    *" \n\t.!?:,$`~\\{}*#-aA12。好",
    *[" ", " ", ". ", "\n\n", "\r\n", "$$", "```", r"\(", r"\)", r"\[", r"\]", r"\$", r"\boxed{"],
    *[
        r"\begin{a}",
        r"\end{a}",
        "Step 3:",
        "Step",
        "1. Add",
        " 2. Next",
        "Mr.",
        "3.50",
        "$5",
        "She has",
        "**",
    ],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
caps = st.sampled_from([1, 3, 8, 20, 400])
quick = settings(max_examples=300, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "marked",
    [
        "One.| Two!| Three?| Four",
        "One\n|Two\n\n|  Three\n",
        "One.  \r\n|Two",
        "\n\nOne.| Two.  ",
        "1. Add them.\n|2. Halve it.",
        "1. Add them.| 2. Halve it.",
        "1. Add the apples| 2. Halve it",
        "1. The sum is 2.| Halve it",
        "Plan: 1. Add them.| 2. Halve it.",
        "Step 1: add| Step 2: halve| **Step 3:** stop",
        "Step 1. Add them.| Done",
        "Think.| The steps are:\n\n1. Add.\n|2. Halve.",
        "## Plan\n**Adding**\nAdd them.\n|#### 18\n|Done",
        "Dr. Who met J. Smith, e.g. On Monday.| He had 5 lbs. of rice.",
        'He said "Go."| She went.',
        "It costs $5.| She pays $3 + $4 = $7.| Done",
        "It costs 5$ each.| She pays 10$ in all.",
        "So $a. B$ holds.| Also $5! = 120$.| Done",
        "So $x = 5.$| Next",
        "We get:\n$$\na. B\n$$\n|Next",
        "So \\[\na. B\n\\] and \\(c. D\\) hold.| Next",
        "So \\boxed{\\text{A one. B two}}.| Next",
        "\\begin{align}\na \\\\\nb\n\\end{align}\n|Next",
        "A stray \\( sign\n\n|Next",
        "Call `a. B` now.| Next",
        "Code:\n```python\nx = 1\n\ny = 2\n```\n|Next",
        "Code:\n```python\nx = 1\ny = 2. Never closed",
        "她有三个苹果。|他有3.5个。|一共",
    ],
)
def test_cuts_fall_at_the_marks(marked):
    assert split_steps(marked.replace("|", "")) == marked.split("|")


def test_one_long_line_splits_at_sentences_only():
    steps = [
        " Mr. Lee pays $3.50 for each pen.",
        " With $n = 4. M = 2$ he pays 3.50 * 4 = 14.00 dollars.",
        " Check it with ```total = 3.50 * 4. Print(total)``` in Python.",
        " The answer is 14.",
    ]
    assert split_steps("".join(steps * 20)) == steps * 20


def test_a_cut_waits_for_the_next_step_and_no_longer():
    assert first_cut("It costs $5. ") is None
    assert first_cut("It costs $5. S") == 12
    assert first_cut("One\n\n") is None
    assert first_cut("One\n\nT") == 5


def test_a_long_step_is_cut_at_the_next_whitespace():
    assert split_steps("aaaa bbbb cccc dddd", max_chars=7) == ["aaaa bbbb", " cccc dddd"]


@pytest.mark.parametrize(
    "whole", ["3 1/4", "1,234,567.891234567891234", "$a + b + c + d$", "$1 + 2 + 3 = 6$"]
)
def test_the_cap_spares_numbers_and_formulas(whole):
    assert split_steps(f"takes {whole} cups", max_chars=7) == [f"takes {whole}", " cups"]


@pytest.mark.parametrize(("char", "length"), [("好", 400), ("x", 800)])
def test_text_without_spaces_is_cut(char, length):
    assert step_starts(char * (2 * length + 1)) == [length, 2 * length]


def test_an_unclosed_formula_does_not_swallow_the_rest():
    assert split_steps("So $$ x. " + "More words. " * 400)[-2] == " More words."


def test_empty_text_has_no_steps():
    assert split_steps("") == []


def test_the_cap_must_be_positive():
    with pytest.raises(ValueError, match="at least 1"):
        step_starts("text", max_chars=0)


@quick
@given(texts, caps)
def test_a_reported_cut_is_never_withdrawn(text, cap):
    earlier = []
    for length in range(len(text) + 1):
        cuts = step_starts(text[:length], cap)
        assert cuts[: len(earlier)] == earlier
        earlier = cuts


@quick
@given(texts, caps)
def test_the_remainder_alone_gives_the_same_cuts(text, cap):
    cuts = step_starts(text, cap)
    assert first_cut(text, cap) == next(iter(cuts), None)
    for index, cut in enumerate(cuts):
        assert [cut + later for later in step_starts(text[cut:], cap)] == cuts[index + 1 :]


@quick
@given(texts.filter(str.strip), caps)
def test_steps_are_not_blank_and_join_back(text, cap):
    steps = split_steps(text, cap)
    assert "".join(steps) == text
    assert all(step.strip() for step in steps)


@pytest.mark.parametrize("unit", [" ", "1", "$1 ", r"\(", r"\boxed{", "a: 1. ", ".", "好", "#\n", "$ \\$"])
def test_odd_text_takes_linear_time(unit):
    started = time.process_time()
    step_starts("a" + unit * (60_000 // len(unit)))
    assert time.process_time() - started < 2
