"""What a wire format must supply. The runner does everything else."""

import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from uarcs.api.events import Event
from uarcs.search.result import Result
from uarcs.server.errors import Refusal
from uarcs.server.requests import Chat


class Front(ABC):
    """An instance translates one request, and its reply."""

    path: ClassVar[str]
    id_prefix: ClassVar[str] = ""
    key_header: ClassVar[tuple[str, str]] = "authorization", "Bearer "
    """The header that holds a client's key, and what stands before the key."""

    def __init__(self, body: Any, id: str, model: str) -> None:
        self.id, self.model = id, model
        self.chat = self.read(body)

    @abstractmethod
    def read(self, body: Any) -> Chat:
        """Every front's request becomes a `Chat`, so the operator's limits hold for all of them."""

    @abstractmethod
    def whole(self, result: Result) -> dict[str, Any]: ...

    def opening(self) -> str:
        """A stream begins with these frames."""
        return ""

    @abstractmethod
    def frames(self, event: Event | Refusal) -> str:
        """Translate one event of a stream. A result or a refusal is the last."""

    @staticmethod
    def error(refusal: Refusal) -> dict[str, Any]:
        return refusal.body


def frame(data: Any, name: str | None = None) -> str:
    """Write one server-sent event."""
    return f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n"
