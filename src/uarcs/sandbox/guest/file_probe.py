"""Watches one test of a pytest file, which may also check with helpers, matchers and fixtures."""

import traceback

import pytest

from .probe import TEST_FILE, Probe, describe_safely, explain
from .values import shorten

TEST_MODULE = "__main__"


class FileProbe(Probe):
    def __init__(self, source: str) -> None:
        super().__init__()
        # The file's own matchers, such as `pytest.approx`, are meant to equal many things.
        self.trusted = ("_pytest", TEST_MODULE, *(["unittest.mock"] if "ANY" in source else []))

    def watch(self, function: object) -> object:
        self.checked |= function is pytest.raises
        return super().watch(function)

    def failure(self, error: BaseException | None) -> str:
        if error is None or self.rigged:
            return super().failure(None)
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, AssertionError) and self.checked and frames[-1].filename == TEST_FILE:
            message = super().failure(error) + (f" ({explain(error)})" if error.args else "")
        else:
            lines = [frame.line for frame in frames if frame.filename == TEST_FILE and frame.line]
            message = f"{shorten(lines[-1]) if lines else 'The test'} raised {explain(error)}"
        # The model cannot see the file, so it does not know what the variables held.
        call = self._describe_last_call()
        return message if call in message else f"{message}, after {call}"

    def _describe_last_call(self) -> str:
        if self.last_call is None:
            return ""
        function, args, kwargs = self.last_call
        shown = [*map(describe_safely, args), *(f"{k}={describe_safely(v)}" for k, v in kwargs.items())]
        return shorten(f"{getattr(function, '__name__', type(function).__name__)}({', '.join(shown)})")
