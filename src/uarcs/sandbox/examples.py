"""Find the tests that a question shows: `assert` lines and doctest examples."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator

from uarcs.sandbox.syntax import is_literal, parse

_ASSERT = re.compile(r"^\s*(?:[-*] +)?(assert\b.*)|`(assert\b[^`]*)`")
_END_OF_EXAMPLE = re.compile(r"\s*(?:$|>>>|```|\"\"\"|''')")
_CLOSING_QUOTES = re.compile(r"(?:\"\"\"|''')\s*$")
_EXCEPTION = re.compile(r"[A-Z]\w*(?=:|$)")
_LONGEST_ASSERT_LINES = 30


def visible_tests(question: str) -> list[str]:
    """The tests that a question shows, in order. An example that cannot be read as a test is left out."""
    lines = question.splitlines()
    tests: list[str] = []
    setup: list[str] = []
    for index, line in enumerate(lines):
        if line.lstrip().startswith(">>>"):
            source, shown = _split_example(lines[index:])
            if test := _example_test(source, shown):
                tests.append("\n".join([*setup, test]))
                setup.clear()
            elif not shown and parse(source):
                setup.append(source)
        else:
            # A repeated assert adds nothing, but a repeated example, such as a `pop`, is a step of a session.
            found = _assertions(line, lines[index + 1 : index + _LONGEST_ASSERT_LINES])
            tests += [test for test in dict.fromkeys(found) if test not in tests]
    return tests


def _assertions(line: str, following: list[str]) -> Iterator[str]:
    for match in _ASSERT.finditer(line):
        statement = _first_statement([match[1] or match[2], *following])
        if not isinstance(statement, ast.Assert):
            continue
        nodes = list(ast.walk(statement.test))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
        bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
        modules = {name.id for name in names if name in owners} & sys.stdlib_module_names - bound
        # One that reads a variable is part of the question's code, not a test of it.
        if called and not {name.id for name in names} - bound - modules - set(vars(builtins)):
            yield "".join(f"import {module}\n" for module in sorted(modules)) + ast.unparse(statement)


def _split_example(lines: list[str]) -> tuple[str, list[str]]:
    """The source after the prompts, and the lines shown as its result."""
    source, shown = [lines[0].lstrip().removeprefix(">>>").strip()], list[str]()
    for line in lines[1:]:
        if _END_OF_EXAMPLE.match(line):
            break
        if not shown and line.lstrip().startswith("..."):
            source.append(line.lstrip()[len("... ") :])
        else:
            shown.append(_CLOSING_QUOTES.sub("", line).strip())
    return "\n".join(source), shown


def _example_test(source: str, shown: list[str]) -> str | None:
    tree = parse(source)
    if tree is None or len(tree.body) != 1:
        return None
    statement = tree.body[0]
    if isinstance(statement, ast.Assert):
        return source
    if not isinstance(statement, ast.Expr):
        return None
    expression = statement.value
    if shown and shown[0].startswith("Traceback"):
        return _raising_test(expression, shown[1:])
    expected = _first_statement(shown)
    if not isinstance(expected, ast.Expr) or source.startswith("print("):
        return f"assert {ast.unparse(expression)}" if isinstance(expression, ast.Compare) else None
    if is_literal(expected.value):
        return f"assert {ast.unparse(ast.Compare(expression, [ast.Eq()], [expected.value]))}"
    if isinstance(expected.value, ast.Call):
        return f"assert repr({ast.unparse(expression)}) == {shown[0]!r}"
    return None


def _raising_test(expression: ast.expr, traceback: list[str]) -> str | None:
    for line in traceback:
        if exception := _EXCEPTION.match(line):
            call, name = ast.unparse(expression), exception[0]
            missed = f"{call} should raise {name}"
            return f"try:\n    {call}\nexcept {name}:\n    pass\nelse:\n    assert not {missed!r}"
    return None


def _first_statement(lines: list[str]) -> ast.stmt | None:
    """The statement is read from as few of the lines as make one."""
    for end in range(1, len(lines) + 1):
        if tree := parse("\n".join(lines[:end])):
            return tree.body[0] if tree.body else None
    return None
