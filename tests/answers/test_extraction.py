import gzip
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uarcs.answers import KINDS, AnswerFormat, detect_kind

MATH = AnswerFormat.for_question("", "math")
CHOICE = AnswerFormat.for_question("Which conducts best?\nA. water\nB. salt water\nC. Dry air.\nD. a vacuum")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"So \boxed{615}. Again, the answer is $\boxed{615}$.", "615"),
        ("With 12 and 46, the final answer is **58** for all 3 boxes.", "58"),
        ("We add 12 and 46.\n\n**58**", "58"),
        ("Maybe the answer is 3. Checking again, the final answer is 7.", "7"),
        ("I guess the answer is 3. Counting properly, there are 7.", "7"),
        (r"It is \boxed{C}.", "C"),
        (r"First \boxed{5}, but really \boxed{1", None),
        ("", None),
    ],
)
def test_the_final_answer_is_taken(reply, answer):
    assert MATH.extract(reply) == answer


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("reply", ["", " \n", "<think>The answer is 3", r"<think>\boxed{A}</think>"])
def test_a_missing_answer_is_none_for_every_kind(kind, reply):
    assert AnswerFormat.for_question("", kind).extract(reply) is None


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("So she makes $18 in 2 days.", "18"),
        ("The answer is: 18", "18"),
        ("9 * 2 = 18\n#### 18", "18"),
        ("#### 1. Add\nThat makes 18.", "18"),
        ("**Final Answer:**\n\n$1,200.00", "1200"),
        ("The answer is 007.", "7"),
        ("It falls to -3.50 degrees.", "-3.5"),
        ("He loses -$5.", "-5"),
        ("She has 20-5=15 left.", "15"),
        ("She needs 3 1/4 cups.", "13/4"),
        ("She needs 3½ cups.", "7/2"),
        ("It costs $1.2 million.", "1200000"),
        ("That is 25% of them.", "25"),
        ("It takes 90 minutes (or 1.5 hours).", "90"),
        ("She has twenty-one.", "21"),
        ("It ends at 4:30.", "4:30"),
        ("She has 18. I hope this helps!", "18"),
        ("The answer is 3. Wait, I forgot one. She has 4.", "4"),
        ("The answer is 18. Check: 18 / 2 = 9.", "18"),
        ("The answer is 9 * 2 = 18.", "18"),
        ("She has 18. So the answer is correct.", "18"),
        ("The answer is Evelyn.", "Evelyn"),
        ("The answer is x^2 + 1.", "x^2 + 1"),
        (r"So the area is $2\sqrt{3}$ square units.", r"2\sqrt{3}"),
        (r"So $x = 5$.", "5"),
        (r"\boxed{\$1{,}200}", "1200"),
        (r"\boxed{-\dfrac{2}{4}}", "-1/2"),
        (r"\boxed{3\frac14}", "13/4"),
        (r"\boxed{18 \text{ cm}^2}", "18"),
        (r"\boxed{90^\circ}", "90"),
        (r"\boxed{2\pi}", r"2\pi"),
        (r"\boxed{\boxed{4}}", "4"),
        (r"\boxed{\text{(C)}}", "C"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"The roots are $\boxed{2}$ and $\boxed{3}$.", "2, 3"),
        (r"\boxed{3}. No: the final answer is 7.", "7"),
        (r"<think>\boxed{3}</think>It is 7.", "7"),
        (r"\boxed{3}</think>It is 7.", "7"),
        ("<answer>7</answer>", "7"),
        ("答案是7。", "7"),
        ("So she has 12 +", None),
        ("I cannot tell.", None),
        ("Answer:\nTom has 5.\nHe buys 3.\nSo he has 8.", "8"),
        ("The answer is:\n1. Add to get 7.\n2. Double to get 14.", "14"),
        ("\\boxed{18}\nThe answer is based on the 3 steps above.", "18"),
        ("The answer is about 18 a day, not 20. Half is 9.", "18"),
        ("The answer is x = 2 or x = 3.", "2, 3"),
        ("The answer is 12 m.", "12"),
        (r"So the chance is \frac{3}{4}.", "3/4"),
        ("The side is 2√3 cm.", r"2\sqrt{3}"),
        ("The area is 25π.", r"25\pi"),
        ("She has 5.\n\nNote: a week has 7 days.", "5"),
    ],
)
def test_math(reply, answer):
    assert MATH.extract(reply) == answer


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("How many eggs do 4 hens lay?", "There are 12 eggs and 4 hens.", "12"),
        ("How many seconds does it take?", "It takes 90 seconds or 1.5 minutes.", "90"),
        ("What is the cost in millions?", "It costs $1.2 million.", "1.2"),
    ],
)
def test_the_question_tells_which_number_is_meant(question, reply, answer):
    assert AnswerFormat.for_question(question, "math").extract(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("B", "B"),
        ("b)", "B"),
        ("B. salt water\n\nIt has more ions than option A.", "B"),
        ("So the answer is (B).", "B"),
        ("The correct answer is **B**.", "B"),
        ("The correct answer is:\n\nB. salt water", "B"),
        ("Answer: B because of its ions", "B"),
        (r"\boxed{\text{B}}", "B"),
        ("The answer is a vacuum.", "D"),
        ("A good conductor has ions, so salt water conducts best.", "B"),
        ("It is dry air.", "C"),
        ("Option B is correct. Option C is wrong.", "B"),
        ("A. water has few ions.\nB. salt water has many.\nC. Dry air has none.\nSo I choose B.", "B"),
        ("A. water\nB. salt water\nC. Dry air.", None),
        ("The answer is (F).", None),
        ("Either (A) or (B).", None),
        ("I do not know.", None),
        ("The best option is B because of its ions.", "B"),
    ],
)
def test_choice(reply, answer):
    assert CHOICE.extract(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("```python\ndef f():\n    pass\n```\nUse it:\n```python\nf()\n```", "def f():\n    pass"),
        ("```\ndef f(): 1\n```\nBetter:\n```\ndef f(): 2\n```", "def f(): 2"),
        ("Here it is:\ndef f():\n    pass\n\nThis does nothing.", "def f():\n    pass"),
        ("```sql\nSELECT 1;\n```", "SELECT 1;"),
        ("```python\ndef f():", None),
        ("Sorry", None),
    ],
)
def test_code(reply, answer):
    assert AnswerFormat.for_question("", "code").extract(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('Here: {"b": "}", "a": [1]} as in [2].', '{"a": [1], "b": "}"}'),
        ('Like {"a": 0}:\n```json\n[1,2]\n```', "[1, 2]"),
        ("true", "true"),
        ('{"a": {"b": 1}, "c":', None),
        ("NaN", None),
    ],
)
def test_json(reply, answer):
    assert AnswerFormat.for_question("", "json").extract(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Think. The answer is **Paris**. It is large.", "Paris"),
        (r"\boxed{\text{Paris}}", "Paris"),
        (" It is Paris.\n", "It is Paris."),
    ],
)
def test_text(reply, answer):
    assert AnswerFormat.for_question("", "text").extract(reply) == answer


FRAGMENTS = [
    *'0123 \n.,$-/=*{}()[]"^%Aeİ\u017f٣²½',
    r"\boxed{",
    r"\frac",
    "The answer is ",
    "```",
    "six",
    "\\",
    "\0",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), st.sampled_from(KINDS))
def test_an_answer_is_never_blank_and_matches_itself(text, kind):
    answer_format = AnswerFormat.for_question(text, kind)
    answer = answer_format.extract(text)
    assert answer is None or (answer.strip() and answer_format.compare_quickly(answer, answer + " "))


ODD_UNITS = [
    "9",
    " ",
    "\n",
    "1,",
    ",000",
    "1 ",
    "$",
    "$a",
    r"\(",
    r"\boxed{",
    "{",
    '["',
    "(a",
    "the answer is ",
    "A. ",
    "`",
    "word\n",
]


@pytest.mark.parametrize("unit", ODD_UNITS)
def test_odd_text_takes_linear_time(unit):
    text = "1" + unit * (20_000 // len(unit)) + "x"
    started = time.process_time()
    detect_kind(text)
    for kind in KINDS:
        answer_format = AnswerFormat.for_question(text, kind)
        answer_format.extract(text)
        answer_format.compare_quickly(text, "1")
    assert time.process_time() - started < 2


def test_agreement_with_the_published_gsm8k_verdicts(shared_data):
    with gzip.open(shared_data / "gsm8k/example_model_solutions_first1000.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    agreed = []
    for row in rows:
        answer = MATH.extract(row["175b_verification"]["solution"])
        correct = answer == MATH.extract(row["ground_truth"])
        agreed.append(correct == row["175b_verification"]["is_correct"])
    assert sum(agreed) >= 0.99 * len(rows)
