"""Read a user's test file, and refuse one whose text shows that it cannot run in the sandbox."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import CodeType
from typing import Self

from uarcs.core.errors import UarcsError
from uarcs.sandbox.bubblewrap import PYTEST_MODULES
from uarcs.sandbox.guest.probe import PROGRAM_MODULE, TEST_FILE
from uarcs.sandbox.instrument import compile_statements
from uarcs.sandbox.syntax import parse

_IMPORTABLE = {*sys.stdlib_module_names, *PYTEST_MODULES, PROGRAM_MODULE}


@dataclass(frozen=True)
class PytestFile:
    name: str
    source: str
    statements: tuple[CodeType, ...]
    imports_program: bool
    test_names: tuple[str, ...]
    """Of the functions and methods that look like tests, as `test_a` or `TestB.test_c`."""

    @classmethod
    def read(cls, path: str | Path) -> Self:
        try:
            source = decode_source(Path(path).read_bytes())
        except (OSError, SyntaxError, UnicodeDecodeError) as error:
            raise UarcsError(f"Cannot read {path} ({type(error).__name__}); give a UTF-8 file.") from None
        return cls.of(source, str(path))

    @classmethod
    def of(cls, source: str, name: str) -> Self:
        try:
            statements = compile_statements(source, TEST_FILE)
        except SyntaxError as error:
            raise UarcsError(f"{name}, line {error.lineno or 1}: {error.msg}; correct the tests.") from None
        tree = ast.parse(source)
        for line, module in _required_modules(tree):
            if module.partition(".")[0] not in _IMPORTABLE:
                raise UarcsError(
                    f"{name}, line {line}: the sandbox has no module {module}; import only the standard "
                    f"library, pytest and `{PROGRAM_MODULE}`, which is the program."
                )
        test_names = Counter(_test_names(tree.body))
        for test, count in test_names.items():
            if count > 1:
                raise UarcsError(
                    f"{name} defines {test} {count} times, so only the last would run; rename it."
                )
        imported = {module for node in ast.walk(tree) for module in _imported_by(node)}
        return cls(name, source, statements, PROGRAM_MODULE in imported, tuple(test_names))


def needs_pytest(test: str) -> bool:
    """Whether merely executing this source would fail for want of pytest, or leave tests in it uncalled."""
    tree = parse(test) or ast.Module([], [])
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    uncalled = {name.partition(".")[0] for name in _test_names(tree.body)} - used
    return bool(uncalled) or any("pytest" in _imported_by(node) for node in tree.body)


def _imported_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, _, level):
            return ["." * level + (module or "")]
        case ast.Call(ast.Attribute(attr="importorskip"), [ast.Constant(str(module)), *_]):
            return [module]
    return []


def _required_modules(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Imports under `if`, `try` or `with` may be optional; the rehearsal tells."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.If | ast.Try | ast.With):
            yield from ((vars(child)["lineno"], module) for module in _imported_by(child))
            yield from _required_modules(child)


def _test_names(body: list[ast.stmt], owner: str = "") -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _test_names(node.body, f"{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            decorators = [ast.unparse(each).partition("(")[0] for each in node.decorator_list]
            if not any(each.endswith("fixture") for each in decorators):
                yield owner + node.name
