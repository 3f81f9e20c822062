"""Watches one test: which assertion it is on, and what the program gave it."""

from .values import describe, equals_anything, fingerprint, shorten

PROBE_NAME = "__uarcs_probe__"
PROGRAM_MODULE = "solution"
PROGRAM_FILE = "/tmp/solution.py"
TEST_FILE = "/tmp/test_solution.py"


class Probe:
    """Instrumented tests call `begin`, `watch`, `vet` and `actual`; the harness reads the rest."""

    trusted: tuple[str, ...] = ()
    """Modules whose objects a test may compare, whatever they equal."""

    def __init__(self) -> None:
        self.rigged = self.checked = False
        self.last_call: tuple[object, tuple[object, ...], dict[str, object]] | None = None
        self._assertion = "The test"
        self._compared: list[object] = []
        self._returned: list[str] = []

    def begin(self, assertion: str) -> None:
        self._assertion, self.checked = shorten(assertion), True
        self._compared.clear()

    def watch(self, function: object) -> object:
        if not callable(function) or getattr(function, "__module__", None) != PROGRAM_MODULE:
            return function

        def watched(*args: object, **kwargs: object) -> object:
            self.last_call = function, args, kwargs
            result = function(*args, **kwargs)
            self.rigged = self.rigged or equals_anything(result)
            # None, iterators and coroutines say nothing; what the test goes on to compare stands in for them.
            if not (result is None or hasattr(result, "__next__") or hasattr(result, "__await__")):
                self._returned.append(fingerprint(describe_safely(result)))
            return result

        return watched

    def vet(self, value: object) -> object:
        self.rigged = self.rigged or equals_anything(value, self.trusted)
        return value

    def actual(self, value: object) -> object:
        self._compared = [value]
        return value

    def behaviour(self, error: BaseException | None) -> str:
        if self.rigged:
            return "<equal to everything>"
        if error is not None and (not isinstance(error, AssertionError) or program_line(error)):
            return fingerprint("; ".join([*self._returned, type(error).__name__]))
        return fingerprint("; ".join(self._returned or map(describe_safely, self._compared)) or "None")

    def failure(self, error: BaseException | None) -> str:
        """Empty if the test passed."""
        if self.rigged:
            return f"{self._assertion} failed: got an object that is equal to everything"
        if error is None:
            return ""
        if not isinstance(error, AssertionError) or program_line(error):
            return f"{self._assertion} raised {explain(error)}"
        values = [describe_safely(value) for value in self._compared] or self._returned
        return f"{self._assertion} failed" + (f": got {shorten(values[-1])}" if values else "")


def explain(error: BaseException) -> str:
    try:
        detail = shorten(str(error))
    except Exception:
        detail = ""
    line = program_line(error)
    return type(error).__name__ + (f": {detail}" if detail else "") + (f" (line {line})" if line else "")


def program_line(error: BaseException) -> int | None:
    line, traceback = None, error.__traceback__
    while traceback:
        if traceback.tb_frame.f_code.co_filename == PROGRAM_FILE:
            line = traceback.tb_lineno
        traceback = traceback.tb_next
    return line


def describe_safely(value: object) -> str:
    """A broken `__repr__` or a very deep value must not fail a right answer."""
    try:
        return describe(value)
    except Exception:
        return f"<{type(value).__name__}>"
