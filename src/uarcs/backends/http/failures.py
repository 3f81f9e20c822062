"""What a server's error means: for this call, for this question, or for all."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from math import isfinite

from uarcs.backends.http.spans import whole_characters
from uarcs.core.errors import CallFailed, PromptTooLongUpstream, UpstreamError

DECLINED = "The model or its content filter refused to answer."
REJECTIONS = (400, 403, 413, 422)
"""Statuses that may go away once the request is changed."""

_RETRIED = (408, 409, 429)
_MOST_MESSAGE_CHARS = 400
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window|limit)|max_model_len|maximum (?:model|prompt) length"
    r"|(?:prompt|input) is too long|exceeds the maximum number of tokens",
    re.I,
)
_FILTERED = re.compile(r"content[ _](?:management )?(?:policy|filter)|moderation|flagged|usage polic", re.I)
_UNPAID = re.compile(r"insufficient[ _](?:quota|balance|credits)|credit balance|billing_hard_limit", re.I)
_BAD_KEY = re.compile(r"(?:invalid|incorrect)[ _]api[ _]key|api key not valid", re.I)


def failure_of(status: int, headers: Mapping[str, str], body: str, key: str) -> UpstreamError:
    said = _said(body.replace(key, "***") if key else body)
    message = f"The server answered {status}: {said}" if status != 200 else f"The server failed: {said}"
    if status == 402 or _UNPAID.search(said):
        public = "The account at the model's server is out of quota or credit."
        return UpstreamError(f"{message}; the account is out of quota.", public=public, status=status)
    if status != 429 and _TOO_LONG.search(said):
        return PromptTooLongUpstream(
            f"{message}; shorten the prompt, or give the model a longer context.", status=status
        )
    if status in (200, *REJECTIONS) and _FILTERED.search(said):
        return CallFailed(message, retry=False, public=DECLINED, status=status)
    advice = headers.get("x-should-retry")
    if status == 200 or status >= 500 or status in _RETRIED or advice == "true":
        public = "The model's server limits the rate of calls." if status == 429 else CallFailed.public
        return CallFailed(message, advice != "false", _wait(headers), public=public, status=status)
    if status in REJECTIONS and status != 403 and not _BAD_KEY.search(said):
        public = "The model's server rejected the request."
        return CallFailed(message, retry=False, public=public, status=status)
    return UpstreamError(
        f"{message}; check --base-url, --model and OPENAI_API_KEY.",
        public="The model's server does not accept the key, the model or the address.",
        status=status,
    )


def _said(body: str) -> str:
    """An error's own words, with the field that it blames and its code, on one line."""
    text, labels = body, []
    with suppress(ValueError, TypeError, AttributeError, LookupError):
        whole = json.loads(body)
        whole = whole[0] if isinstance(whole, list) else whole
        text = str(error := whole.get("error") or whole)
        text = str(error.get("message") or error)
        labels = [each for name in ("param", "code", "type") if isinstance(each := error.get(name), str)]
    text = text[:_MOST_MESSAGE_CHARS] + (f" ({', '.join(dict.fromkeys(labels))[:100]})" if labels else "")
    return " ".join(whole_characters(text).split())


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if isfinite(count := float(headers.get(name, ""))):
                return max(0.0, count * unit)
    with suppress(TypeError, ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None
