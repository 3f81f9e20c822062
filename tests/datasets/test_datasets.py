import gzip
import json
import re

import pytest

from uarcs.answers import AnswerFormat
from uarcs.core.errors import UarcsError
from uarcs.datasets.problems import read_problems


@pytest.fixture
def read(tmp_path):
    def read(name, content, **columns):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(data)
        return read_problems(tmp_path / name, **columns)

    return read


LINES = '{"question": "1+1?", "answer": 2}\n\n{"Question": "5/2?", "Answer": "2.5"}\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.json", "\ufeff" + LINES),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("a.json", '[{"problem": "1+1?", "gold": 2}, {"problem": "5/2?", "gold": 2.5}]'),
        ("a.csv", "question,answer\n1+1?,2\n5/2?,2.5"),
        ("a.csv", '\ufeff"Question", "Correct Answer"\r\n"1+1?", 2\r\n,\r\n\r\n5/2?,2.5\r\n'),
        ("a.csv", "sep=;\nQUESTION;ANSWER;\n1+1?;2;\n5/2?;2,5;\n"),
        ("a.csv", "Questions\nMy quiz, part 1\n\n,question,answer\n0,1+1?,2\n1,5/2?,2.5\n"),
        ("a.tsv", "answer\tquestion\n2\t1+1?\nanswer\tquestion\n2.5\t5/2?\n"),
        ("a.txt", "question|answer\n1+1?|2\n5/2?|2.5\n"),
    ],
)
def test_every_way_of_saving_gives_the_same_problems(read, name, content):
    problems = read(name, content)
    assert [(p.question, p.answer) for p in problems] == [("1+1?", "2"), ("5/2?", "2.5")]
    assert problems == read("plain.jsonl", LINES)


def test_an_id_is_the_position_and_a_hash_of_the_question(read):
    assert [p.id for p in read("a.csv", "question\ntest\ntest\n")] == ["0-9f86d081", "1-9f86d081"]


def test_columns_can_be_named(read):
    (problem,) = read("a.csv", "Frage,Lösung\n1+1?,2\n", question_column="frage", answer_column="Lösung")
    assert (problem.question, problem.answer) == ("1+1?", "2")


ARC_QUESTION = {"stem": "Gas?", "choices": [{"label": "1", "text": "iron"}, {"label": "2", "text": "neon"}]}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"question": "Q", "answer": "2 * 600\n#### 1,200"}, ("Q", "1200", "math")),
        ({"problem": "Q", "solution": r"\boxed{1}, so \boxed{\frac{1}{2}}"}, ("Q", r"\frac{1}{2}", "math")),
        ({"problem": "Q", "level": "Level 1", "solution": "No box."}, ("Q", None, "math")),
        ({"question": ARC_QUESTION, "answerKey": "2"}, ("Gas?\nA. iron\nB. neon", "B", "choice")),
        ({"examples": [{"input": "Q\n(A) x\n(B) y", "target": "(B)"}]}, ("Q\n(A) x\n(B) y", "B", "choice")),
        ({"question": "Q", "choices": ["x", "y"], "answer": "B"}, ("Q\nA. x\nB. y", "B", "choice")),
        ({"question": "When was Hastings?", "answer": 1066}, ("When was Hastings?", "1066", "math")),
        ({"question": "Q", "answer": 0}, ("Q", "0", "math")),
        ({"question": "Q"}, ("Q", None, None)),
    ],
)
def test_record_formats(read, record, expected):
    (problem,) = read("a.json", json.dumps(record))
    assert (problem.question, problem.answer, problem.kind) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "holds no problems"),
        ("a.csv", "1+1?,2\n", "no header"),
        ("a.csv", "question,answer\nOne, two?,3\n", "line 2 has more cells"),
        ("a.csv", 'question,answer\n"One?,1\nTwo?,2\n', "line 2 cannot be read"),
        ("a.csv", "question,answer\n,3\n", "line 2 has no question"),
        ("a.csv", "question,answer,Answer\nQ,1,2\n", "two columns"),
        ("a.csv", "prompt,input,answer\nP,I,1\n", "--question-column"),
        ("a.csv", "question;answer\nQ;1,234\n", "1234 or 1.2340"),
        ("a.csv", 'question,answer\nQ,"3,5"\n', "3.5, or 3, 5"),
        ("a.csv", "question\né".encode("latin-1"), "save it as UTF-8"),
        ("a.jsonl", '{"question": "Q"}\n{oops}', "line 2 is not valid JSON"),
        ("a.json", '["Q"]', "not an object"),
        ("a.json", '{"train": [{}], "test": [{}]}', "several lists"),
        ("a.json", '{"question": "Q", "choices": ["x", "y"], "answer": 1}', "option's letter"),
        ("a.jsonl.gz", "plain", "Cannot read"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(read, name, content, message):
    with pytest.raises(UarcsError, match=re.escape(message)) as error:
        read(name, content)
    assert "\n" not in str(error.value)


def test_a_missing_file_or_column_is_named(read, tmp_path):
    with pytest.raises(UarcsError, match="No such file"):
        read_problems(tmp_path / "absent.csv")
    with pytest.raises(UarcsError, match="no column 'key'"):
        read("a.jsonl", LINES, answer_column="key")


@pytest.mark.parametrize(
    ("name", "count", "kind"),
    [
        ("gsm8k/test_first1000.jsonl.gz", 1000, "math"),
        ("math/math500_test.jsonl.gz", 500, "math"),
        ("arc/ARC-Challenge-Test.jsonl.gz", 1172, "choice"),
        ("bbh/logical_deduction_three_objects.json", 250, "choice"),
    ],
)
def test_upstream_files(shared_data, name, count, kind):
    problems = read_problems(shared_data / name)
    assert len({p.id for p in problems}) == count
    assert all(p.answer and p.kind == kind for p in problems)
    if kind == "choice":
        assert all(p.answer in dict(AnswerFormat.for_question(p.question).options) for p in problems)
