"""Compile a test so that it shows the guest's probe what it calls and compares."""

import __future__

import ast
import textwrap
from functools import lru_cache
from types import CodeType

from uarcs.core.errors import UarcsError
from uarcs.sandbox.guest.probe import PROBE_NAME
from uarcs.sandbox.guest.values import shorten
from uarcs.sandbox.syntax import is_literal, parse


@lru_cache(maxsize=1024)
def compile_test(source: str) -> CodeType:
    tree = parse(textwrap.dedent(source))
    try:
        if tree is not None and tree.body:
            return _compile(tree, "<test>")
    except SyntaxError, RecursionError:
        pass
    raise UarcsError(f"The test {shorten(source)!r} is empty or not valid Python; correct or remove it.")


def compile_statements(source: str, filename: str) -> tuple[CodeType, ...]:
    """Each top-level statement by itself. Raises `SyntaxError`."""
    whole = compile(source, filename, "exec", dont_inherit=True)
    flags = whole.co_flags & __future__.annotations.compiler_flag
    return tuple(_compile(ast.Module([each], []), filename, flags) for each in ast.parse(source).body)


def _compile(tree: ast.Module, filename: str, flags: int = 0) -> CodeType:
    watched = ast.fix_missing_locations(_Instrument().visit(tree))
    code: CodeType = compile(watched, filename, "exec", flags, dont_inherit=True, optimize=0)
    return code


class _Instrument(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        announcement = ast.Expr(_probe("begin", ast.Constant(f"assert {ast.unparse(node.test)}")))
        self.generic_visit(node)
        if isinstance(node.test, ast.Compare):
            if is_literal(node.test.left):
                node.test.comparators[0] = _probe("actual", node.test.comparators[0])
            else:
                node.test.left = _probe("actual", node.test.left)
        return [ast.copy_location(announcement, node), node]

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        node.left, *node.comparators = (
            side if is_literal(side) else _probe("vet", side) for side in (node.left, *node.comparators)
        )
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _probe("watch", node.func)
        return node


def _probe(method: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(PROBE_NAME, ast.Load()), method, ast.Load()), [argument], [])
