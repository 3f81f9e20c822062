"""A request in the form that one server takes, as learned from what it has refused."""

import re
from dataclasses import dataclass, replace
from typing import Any

from uarcs.core.backend import TEMPLATE_SWITCHES, Request
from uarcs.core.errors import PromptTooLong, UpstreamError

TOP_LOGPROBS = 10

_OPTIONAL_FIELDS = {
    "logprobs": ("logprobs", "top_logprobs"),
    "top_logprobs": ("logprobs", "top_logprobs"),
    "seed": ("seed",),
    "stream": ("stream", "stream_options"),
    "stream_options": ("stream_options",),
    "temperature": ("temperature",),
}
"""A field of our own that a server may refuse, with those that go when it does."""
_FEWEST_TOKENS = 16
_FEWEST_TOKENS_OF_A_MODEL = 1024
_CONTEXT = re.compile(r"context (?:length|size|window|limit)\D{0,12}(\d+)", re.I)
_PROMPT = re.compile(
    r"(\d+) (?:tokens )?(?:input tokens|in the messages|from the input|of text input)|resulted in (\d+)", re.I
)
_PROMPT_ALONE = re.compile(r"input length exceeds|is too long|exceeds the available context", re.I)
_NUMBER = re.compile(r"(?<![\w-])\d+(?![\w-])")


@dataclass(frozen=True)
class Quirks:
    dropped: frozenset[str] = frozenset()
    limit_field: str = "max_tokens"
    most_tokens: int | None = None
    """The longest reply that the server lets one ask for."""
    switches_by_effort: bool = False

    def spelled(self, body: dict[str, Any], request: Request, tokens: int) -> dict[str, Any]:
        """What the user set is always sent, so that it is honoured or refused."""
        dropped = self.dropped - request.prompt.extras.keys()
        dropped -= {"temperature"} if request.temperature_given else set()
        body = {field: value for field, value in body.items() if field not in dropped}
        body[self.limit_field] = min(tokens, self.most_tokens or tokens)
        if self.switches_by_effort and body.get(TEMPLATE_SWITCHES, {}).keys() == {"enable_thinking"}:
            thinks = body.pop(TEMPLATE_SWITCHES)["enable_thinking"]
            body.setdefault("reasoning_effort", "medium" if thinks else "none")
        return body

    def after(self, refusal: UpstreamError, sent: dict[str, Any]) -> Quirks:
        """What would meet a refusal, if it is about the form of the request."""
        complaint, tokens = str(refusal).lower(), sent[self.limit_field]
        named = set(re.findall(r"\w+", complaint))
        if self.limit_field in named or "max_completion_tokens" in named:
            stated = (int(each) for each in _NUMBER.findall(complaint))
            if lower := [each for each in stated if _FEWEST_TOKENS_OF_A_MODEL <= each < tokens]:
                return replace(self, most_tokens=max(lower))
            if self.limit_field == "max_tokens" and "max_completion_tokens" in named:
                return replace(self, limit_field="max_completion_tokens")
            if tokens >= 2 * _FEWEST_TOKENS_OF_A_MODEL:
                return replace(self, most_tokens=tokens // 2)
        refused = _OPTIONAL_FIELDS.keys() & named & sent.keys()
        return replace(
            self,
            dropped=self.dropped.union(*(_OPTIONAL_FIELDS[name] for name in refused)),
            switches_by_effort=self.switches_by_effort or TEMPLATE_SWITCHES in named,
        )


def fewer_tokens(refusal: PromptTooLong, tokens: int, first: bool) -> int | None:
    """A cap that may fit, where a server counts it against the context. None if the prompt alone is too long.

    Only the `first` refusal's figures are used, since a server may stop counting a prompt where it overflows.
    """
    context, prompt = _CONTEXT.search(str(refusal)), _PROMPT.search(str(refusal))
    fewer = tokens // 2
    if context and prompt and first:
        fewer = int(context[1]) - int(prompt[1] or prompt[2])
    return fewer if _FEWEST_TOKENS <= fewer < tokens and not _PROMPT_ALONE.search(str(refusal)) else None
