"""The process behind `symbolic`: reads pairs of answers as JSON lines and writes one byte for each.

It ends when its input closes, as that does when the parent dies, or when a comparison runs out of time.
"""

import contextlib
import faulthandler
import json
import logging
import os
import signal
import sys

_STARTUP_SECONDS = 120
_MEMORY_BYTES = 2 * 1024**3


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()
    verdicts = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's stray print is not a verdict

    sys.path[:] = json.loads(sys.stdin.readline())
    # Loads the parser, so that the first real pair's time is its own.
    verdicts.write(_verdict(r"\frac{x}{2} + \sqrt{4}", "2 + x/2", _STARTUP_SECONDS))
    _limit_memory()
    for line in sys.stdin:
        verdicts.write(_verdict(*json.loads(line)))


def _verdict(a: str, b: str, seconds: float) -> bytes:
    # This watchdog needs no interpreter lock, so it also ends a computation that is stuck in C.
    faulthandler.dump_traceback_later(seconds, exit=True)
    from math_verify import LatexExtractionConfig, parse, verify

    x, y = (parse(f"${answer}$", [LatexExtractionConfig()], parsing_timeout=None) for answer in (a, b))
    equal = verify(x, y, timeout_seconds=None) or verify(y, x, timeout_seconds=None)
    faulthandler.cancel_dump_traceback_later()
    return b"1" if equal else b"0"


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))


if __name__ == "__main__":
    main()
