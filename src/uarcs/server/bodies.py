"""Read a request's JSON, bounded in bytes, time and shape, so that no later step is slow on it."""

import asyncio
import json
from itertools import chain
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import Request

from uarcs.server.errors import Refusal

_MOST_BYTES = 4 * 2**20
_MOST_SECONDS = 30
_MOST_VALUES = 50_000
_MOST_LEVELS = 200


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors(include_url=False)[0]
            param = str(first["loc"][0]) if first["loc"] else None
            cause = "This server does not support it" if first["type"] == "extra_forbidden" else first["msg"]
            raise Refusal(400, f"{f'`{param}`' if param else 'The body'}: {cause}.", param) from None


async def read_json(request: Request) -> Any:
    try:
        # Pydantic's own parser refuses half an emoji, which a client that shortens text can send.
        data = json.loads(await _received(request))
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not valid JSON: {error}.") from None
    _check_shape(data)
    return data


async def _received(request: Request) -> bytearray:
    # Starlette's `max_body_size` would answer in plain text, and not in the API's shape of error.
    too_large = Refusal(413, f"The body may have at most {_MOST_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > _MOST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > _MOST_BYTES:
                    raise too_large
    except TimeoutError:
        raise Refusal(408, f"The body must arrive within {_MOST_SECONDS} seconds.") from None
    return body


def _check_shape(data: Any) -> None:
    level, values = [data], 0
    for _ in range(_MOST_LEVELS):
        nests = [each for each in level if isinstance(each, list)]
        nests += [list(each.values()) for each in level if isinstance(each, dict)]
        if not nests:
            return
        if (values := values + sum(map(len, nests))) > _MOST_VALUES:
            break
        level = list(chain.from_iterable(nests))
    raise Refusal(413, f"The body may have at most {_MOST_VALUES:,} JSON values, in {_MOST_LEVELS} levels.")
