"""When a call that failed is tried again."""

from dataclasses import dataclass

from uarcs.core.errors import CallFailed

_ATTEMPTS, _THROTTLED_ATTEMPTS = 3, 24
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 60


@dataclass
class Retries:
    last: CallFailed | None = None
    _failed: int = 0
    _throttled: int = 0

    def pause_after(self, failure: CallFailed) -> float | None:
        """None is to give up. Being told to wait for one's turn does not count as failing."""
        self.last = failure
        if failure.throttled:
            self._throttled += 1
        else:
            self._failed += 1
        usual = _FIRST_PAUSE_SECONDS * (self._throttled if failure.throttled else 2 ** (self._failed - 1))
        pause = failure.retry_after or usual
        spent = self._failed == _ATTEMPTS or self._throttled == _THROTTLED_ATTEMPTS
        return pause if failure.retry and not spent and pause <= _LONGEST_PAUSE_SECONDS else None
