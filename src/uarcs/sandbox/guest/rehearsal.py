"""Run a test file against a stand-in, to find what would fail whatever the program."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any, NoReturn, Self

import pytest

from .probe import PROGRAM_FILE, PROGRAM_MODULE, explain
from .pytest_harness import Plugin

_OPERATORS = "add sub mul truediv floordiv mod pow and or"


class _StandIn:
    """Any name of the program's, and whatever comes of using it."""

    def __init__(self) -> None:
        self._used = False

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._used = True
        # It may be decorating a test.
        return args[0] if len(args) == 1 and inspect.isfunction(args[0]) else self

    def __getattr__(self, name: str) -> Self:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __iter__(self) -> Iterator[Self]:
        yield self()

    __getitem__ = __call__


for _operator in _OPERATORS.split():
    setattr(_StandIn, f"__{_operator}__", _StandIn.__call__)
    setattr(_StandIn, f"__r{_operator}__", _StandIn.__call__)


class _Names(dict[str, Any]):
    def __init__(self, stand_in: _StandIn) -> None:
        self._stand_in = stand_in

    def __missing__(self, name: str) -> _StandIn:
        # A file that forgot to import these cannot count on the program to.
        if name in ("pytest", "unittest"):
            raise KeyError(name)
        return self.setdefault(name, self._stand_in)  # type: ignore[no-any-return]


class Rehearsal(Plugin):
    def __init__(self) -> None:
        super().__init__()
        self._stand_in = _StandIn()
        self._imports_program = True  # Or it would stand in for the built-in names too.
        self._used_in_set_up = False

    def load_program(self) -> Mapping[str, Any]:
        names = _Names(self._stand_in)

        def look_up(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            return names[name]

        module = sys.modules[PROGRAM_MODULE] = ModuleType(PROGRAM_MODULE)
        vars(module).update(__getattr__=look_up, __file__=PROGRAM_FILE)
        return names

    def notice(self, error: BaseException) -> None:
        super().notice(error)
        if isinstance(error, pytest.FixtureLookupError):
            self.job.end("refused", f"It needs the fixture {error.argname}, which it does not define")
        # The program may have been meant to write the file, or its result may have led to the complaint.
        by_itself = not (self._used_in_set_up or self._stand_in._used) and (
            isinstance(error, FileNotFoundError)
            or (isinstance(error, pytest.fail.Exception) and not error.pytrace)
        )
        if by_itself or isinstance(error, ImportError) or type(error) is NameError:
            self._refuse(error)

    def stop(self, error: BaseException) -> NoReturn:
        # These two are what comes of handing the stand-in to code that expects the real thing.
        if not (self._stand_in._used or isinstance(error, TypeError | AttributeError)):
            self._refuse(error)
        super().stop(error)

    def pytest_itemcollected(self, item: pytest.Function) -> None:
        for owner in [f"{each.__name__}." for each in item.cls.__mro__] if item.cls else [""]:
            self.job.record("collected", owner + item.originalname)

    def pytest_collection_finish(self) -> None:
        self.job.record("collected")

    def pytest_runtest_call(self) -> None:
        self._used_in_set_up |= self._stand_in._used

    def pytest_runtest_teardown(self) -> None:
        self._stand_in._used = False

    def _refuse(self, error: BaseException) -> NoReturn:
        self.job.end("refused", f"It raises {explain(error)}")


def main() -> None:
    Rehearsal().run()
