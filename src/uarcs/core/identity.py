"""A sample's identity: model, prompt, sampling, seed and path. Never its text, batch or time of arrival."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from uarcs.core.backend import TEMPLATE_SWITCHES, Message, Request


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=12).hexdigest()


def prompt_parts(messages: tuple[Message, ...], extras: Mapping[str, Any]) -> tuple[object, ...]:
    """What decides a prompt's tokens, for a digest."""
    return (messages, extras[TEMPLATE_SWITCHES]) if TEMPLATE_SWITCHES in extras else (messages,)


def stream_key(revision: str, request: Request) -> str:
    extras = [request.prompt.extras] if request.prompt.extras else []
    return digest(revision, request.prompt.messages, request.seed, request.path, *extras)
