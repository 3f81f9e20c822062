"""Errors in OpenAI's shape."""

import logging
from typing import Any

from starlette.exceptions import HTTPException

from uarcs.core.errors import PromptTooLong, UarcsError, UpstreamError

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_log = logging.getLogger("uarcs")


class Refusal(Exception):
    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code

    @property
    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


def as_refusal(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail)
        case UpstreamError():
            # An upstream's words may quote a prompt or part of a key, so they reach neither log nor client.
            _log.warning("The upstream failed (%s).", error.status or "no status")
            return Refusal(502, "The model's server failed on every attempt.", code="upstream_error")
        case PromptTooLong():
            return Refusal(400, str(error), "messages", "context_length_exceeded")
        case UarcsError():
            return Refusal(400, str(error))
    _log.error("A request failed.", exc_info=error)
    return Refusal(500, "The search failed; the server's log has the cause.")
