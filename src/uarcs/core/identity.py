"""A sample's identity: model, prompt, sampling, seed and path. Never its text, batch or time of arrival."""

import hashlib
import json
import weakref
from collections.abc import Mapping
from typing import Any

from uarcs.core.backend import TEMPLATE_SWITCHES, Message, Prompt, Request

_DIGEST_BYTES = 12
_hashed_prompts: dict[tuple[str, int], tuple[hashlib.blake2b, bytes]] = {}
"""By revision and `id`, while the prompt lives."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(_json(parts), digest_size=_DIGEST_BYTES).hexdigest()


def prompt_parts(messages: tuple[Message, ...], extras: Mapping[str, Any]) -> tuple[object, ...]:
    """What decides a prompt's tokens, for a digest."""
    return (messages, extras[TEMPLATE_SWITCHES]) if TEMPLATE_SWITCHES in extras else (messages,)


def stream_key(revision: str, request: Request) -> str:
    """The `digest` of revision, messages, seed, path and any extras. A prompt is read once for all calls."""
    start, end = _hashed_prompt(revision, request.prompt)
    hashed = start.copy()
    hashed.update(_json((request.seed, request.path))[1:-1] + end)
    return hashed.hexdigest()


def _hashed_prompt(revision: str, prompt: Prompt) -> tuple[hashlib.blake2b, bytes]:
    """The hash of the JSON that comes before the seed, and the JSON that follows the path."""
    key = revision, id(prompt)
    if key not in _hashed_prompts:
        start = _json((revision, prompt.messages))[:-1] + b", "
        end = b", " + _json(prompt.extras) + b"]" if prompt.extras else b"]"
        _hashed_prompts[key] = hashlib.blake2b(start, digest_size=_DIGEST_BYTES), end
        weakref.finalize(prompt, _hashed_prompts.pop, key, None)
    return _hashed_prompts[key]


def _json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()
