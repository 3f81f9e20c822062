"""A sample's identity: model, prompt, seed and path. Never its text, its batch or its time of arrival."""

import hashlib
import json

from uarcs.core.backend import Request


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=12).hexdigest()


def stream_key(revision: str, request: Request) -> str:
    extras = [request.prompt.extras] if request.prompt.extras else []
    return digest(revision, request.prompt.messages, request.seed, request.path, *extras)
