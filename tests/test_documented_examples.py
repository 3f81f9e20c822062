"""The manual's Python runs against a scripted model, and its `uarcs` commands parse."""

import ast
import inspect
import re
import runpy
import shlex
import socket
import sys
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest
from simulated import Simulated

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
STATED_VALUE = re.compile(r"""  # (True\b|False\b|None\b|".*"|'.*'|\(.*\))""")
NEEDS_THE_REAL_THING = ("OpenAI(", "load_reward_model(")
SEPARATORS = "&|<>;\n"


def blocks(*languages):
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for language, code in FENCE.findall(page.read_text("utf-8")):
            if language in languages:
                yield page.name, code


def commands(script):
    lexer = shlex.shlex(re.sub(r" +# .*|\\\n", "", script), posix=True, punctuation_chars=SEPARATORS)
    lexer.whitespace, lexer.whitespace_split = " ", True
    return [list(words) for _, words in groupby(lexer, lambda word: word.strip(SEPARATORS) == "")]


EXAMPLES = [pytest.param(code, id=page) for page, code in blocks("python")]
COMMANDS = [
    pytest.param(words, id=f"{page}-{words[0]}")
    for page, script in blocks("sh", "")
    for program, *words in commands(script)
    if program == "uarcs"
]


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(monkeypatch, tmp_path, simulate):
    def refuse(*_, **__):
        pytest.fail("An example tried to use the network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.chdir(tmp_path)
    simulate(Simulated())


def test_the_manual_has_examples_of_both_sorts():
    assert EXAMPLES
    assert COMMANDS


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs_and_gives_the_values_that_its_comments_state(code, request, monkeypatch):
    """Of one that needs a real server or reward model, only the imports run."""
    if "uarcs.sandbox" in code:
        request.getfixturevalue("sandbox")
    # The example of a test file imports the program that it tests.
    monkeypatch.setitem(sys.modules, "solution", SimpleNamespace(double=lambda x: 2 * x))
    runs, names = not any(call in code for call in NEEDS_THE_REAL_THING), {"__name__": "example"}
    for statement in ast.parse(code).body:
        program = compile(ast.Module([statement]), "example", "exec")
        stated = STATED_VALUE.search(code.splitlines()[statement.end_lineno - 1])
        if runs and stated and isinstance(statement, ast.Expr):
            assert eval(ast.unparse(statement), names) == ast.literal_eval(stated[1])
        elif runs or isinstance(statement, ast.Import | ast.ImportFrom):
            exec(program, names)


def test_the_code_review_example_prints_one_of_its_reviews(simulate, monkeypatch, capsys):
    def write_or_judge(request, rng):
        return "Best: 2" if "Best: N" in str(request.prompt.messages) else "An empty list divides by zero."

    simulate(Simulated(write_or_judge))
    monkeypatch.setattr(sys, "argv", ["code_review.py"])
    runpy.run_path(ROOT / "examples/code_review.py", run_name="__main__")
    assert capsys.readouterr().out.startswith("An empty list divides by zero.\n\nChosen among 4,")


class Parsed(BaseException):
    pass


def parses(run, words):
    """Stops as the command's function is entered, which works whatever library reads the command line."""
    name = {"eval": "evaluate"}.get(words[0], words[0])
    body = inspect.unwrap(getattr(import_module(f"uarcs.cli.{name}"), name)).__code__

    def stop_at_the_body(frame, *_):
        if frame.f_code is body:
            raise Parsed

    before = sys.gettrace()
    sys.settrace(stop_at_the_body)
    try:
        print(*run(*words))
    except Parsed:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("words", COMMANDS)
def test_a_documented_command_parses(run, words):
    assert parses(run, words), shlex.join(words)


@pytest.mark.parametrize(
    "words", [["solve", "Why?", "--no-such-flag"], ["solve", "Why?", "--budget", "much"]]
)
def test_a_wrong_command_does_not_count_as_parsed(run, words):
    assert not parses(run, words)
