"""What a server says of its model: the name, the context, and the marks that tell its weights from others."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from uarcs.backends.http.connection import Connection, parsed
from uarcs.core.defaults import DEFAULT_MODEL
from uarcs.core.errors import UarcsError, UpstreamError
from uarcs.core.identity import digest

_OPENAI = ("openai", "system")
_OWN_ROUTES = {
    "llamacpp": ("props", ("model_path",)),
    "sglang": ("model_info", ("model_path", "weight_version")),
}
"""Where a server tells what it has loaded, whatever name it serves that by."""
_CONTEXT_FIELDS = ("max_model_len", "n_ctx", "context_length", "context_window", "max_context_length")
_WEIGHT_FIELDS = ("root", "parent", "n_params", "size", "digest", "model_path", "weight_version")
_ANSWER_SECONDS = 30
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Card:
    name: str
    server: str
    """The `owned_by` that it gives its models, or "ollama"."""
    context: int | None
    parameters: int
    marks: dict[str, str]


class Catalogue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._latest: dict[asyncio.AbstractEventLoop, asyncio.Task[dict[str, str]]] = {}

    async def card(self, model: str) -> Card:
        listed = await self._listed()
        if model == DEFAULT_MODEL and listed and model not in listed:
            if len(listed) > 1:
                raise UpstreamError(
                    f"The server has several models; give --model one of {', '.join(list(listed)[:8])}."
                )
            (model,) = listed
        entry = listed.get(model) or listed.get(f"{model}:latest")
        entry = entry or (next(iter(listed.values())) if len(listed) == 1 else {})
        facts = entry | (entry["meta"] if isinstance(entry.get("meta"), dict) else {})
        server = str(entry.get("owned_by"))
        if server in _OWN_ROUTES:
            route, fields = _OWN_ROUTES[server]
            own = await self._own(route)
            facts |= {name: own.get(name) for name in fields}
        elif entry and server not in (*_OPENAI, "vllm"):
            # Ollama gives a model's publisher as its owner.
            with suppress(LookupError, TypeError):
                digests = {each["name"]: each["digest"] for each in (await self._own("api/tags"))["models"]}
                facts["digest"], server = digests[entry["id"]], "ollama"
        contexts = (facts.get(name) for name in _CONTEXT_FIELDS)
        context = next((each for each in contexts if isinstance(each, int) and each > 0), None)
        return Card(model, server, context, facts.get("n_params") or 0, _marks(facts, server))

    async def present_marks(self, card: Card) -> dict[str, str]:
        """The marks that the server gives now, if it can say. Callers who come together ask once."""
        if not card.marks.keys() - {"created"}:
            return {}
        loop = asyncio.get_running_loop()
        # An answer that is already on its way may be from before a swap.
        if earlier := self._latest.get(loop):
            await asyncio.shield(earlier)
        if loop not in self._latest:
            self._latest[loop] = loop.create_task(self._marks_of(card.name))
        return await asyncio.shield(self._latest[loop])

    async def _marks_of(self, model: str) -> dict[str, str]:
        try:
            return (await self.card(model)).marks
        except UarcsError:
            return {}
        finally:
            del self._latest[asyncio.get_running_loop()]

    async def _listed(self) -> dict[str, dict[str, Any]]:
        url = self._connection.base_url
        try:
            async with self._connection.open(f"{url}/models", _ANSWER_SECONDS) as response:
                if response.status in (502, 503, 504):
                    raise UpstreamError(
                        f"The server at {url} is not ready ({response.status}); try again shortly.",
                        status=response.status,
                    )
                listing = parsed(await response.read())
                return {
                    each["id"]: each for each in (listing if isinstance(listing, list) else listing["data"])
                }
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UpstreamError(f"No server answers at {url}; check --base-url.") from error
        except ValueError, KeyError, TypeError:
            return {}

    async def _own(self, route: str) -> dict[str, Any]:
        with suppress(aiohttp.ClientError, TimeoutError, ValueError, TypeError):
            url = f"{self._connection.root_url}/{route}"
            async with self._connection.open(url, _ANSWER_SECONDS) as response:
                return dict(parsed(await response.read()))
        return {}


def snapshot_marks(name: str, completion: dict[str, Any]) -> dict[str, str]:
    """A host's reply names the dated model behind an alias. A router's names any model, and is no mark.

    Nor is `system_fingerprint`, which varies among a host's calls and with a server's version.
    """
    served = completion.get("model")
    dated = isinstance(served, str) and served != name and served.startswith(name.removesuffix("latest"))
    return {"snapshot": digest(served)} if dated else {}


def _marks(facts: dict[str, Any], server: str) -> dict[str, str]:
    """Digests, since a path on the server is not for a profile that gets passed on."""
    marks = {name: digest(facts[name]) for name in _WEIGHT_FIELDS if facts.get(name)}
    # Most servers give the time of the request, or of their start, as `created`.
    created = facts.get("created")
    if (
        not marks
        and server in _OPENAI
        and isinstance(created, int)
        and abs(time.time() - created) > _DAY_SECONDS
    ):
        return {"created": digest(created)}
    return marks
