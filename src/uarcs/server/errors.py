"""Errors in OpenAI's shape. A client hears a cause only if it is the request's, or is in our own words."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.exceptions import HTTPException

from uarcs.core.errors import PromptTooLong, UarcsError, UpstreamError

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_BY_UPSTREAM_STATUS: dict[int | None, int] = {429: 503, 503: 503, 408: 504, 504: 504}
_FOLDERS = re.compile(r"(?<![\w/.])/(?:[^\s/]+/)+")
_log = logging.getLogger("uarcs")


class Refusal(Exception):
    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(without_folders(message))
        self.status, self.param, self.code = status, param, code

    @property
    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


def without_folders(text: str) -> str:
    """A model may be named by its path, which is the operator's business."""
    return _FOLDERS.sub("", text)


@contextmanager
def blaming_the_request() -> Iterator[None]:
    """Put this around checks of what the client asked for. Anywhere else a `UarcsError` is the operator's."""
    try:
        yield
    except UpstreamError, PromptTooLong:
        raise
    except UarcsError as error:
        raise Refusal(400, str(error)) from None


def as_refusal(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail)
        case PromptTooLong():
            words = error.public if isinstance(error, UpstreamError) else str(error)
            return Refusal(400, words, "messages", "context_length_exceeded")
        case UpstreamError():
            # An upstream's words may quote a prompt or part of a key, so they reach neither log nor client.
            _log.warning("The upstream failed (%s). %s", error.status or "no status", error.public)
            words = f"The search failed on every attempt. {error.public}"
            return Refusal(_BY_UPSTREAM_STATUS.get(error.status, 502), words, code="upstream_error")
        case UarcsError():
            _log.error("A request failed. %s", error)
        case _:
            _log.error("A request failed.", exc_info=error)
    return Refusal(500, "The request failed; the server's log has the cause.")
