"""The recording format: a journal of calls."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from uarcs.core.backend import CallRecord, Identity, ModelInfo
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.core.span import Span
from uarcs.storage.journal import Journal

_UNITS_PER_NAT = 1000
_FACTS = {"exact": True, "estimated": False, "thought": False, "notes": []}


@dataclass(frozen=True)
class Chunk:
    """What one call generated."""

    start: int
    after: str
    """A digest of the `start` tokens of the reply before it."""
    span: Span
    prompt_tokens: int
    """What a server charged for reading."""
    facts: Mapping[str, Any]
    """Those of `_FACTS` in which a server's reply was out of the ordinary."""

    def replay(self, reply: CallRecord) -> None:
        reply.span, reply.prefilled, reply.replayed = self.span, self.prompt_tokens, True
        vars(reply).update(self.facts, notes=set(self.facts.get("notes", ())))


class Recording:
    def __init__(self, folder: Path, model: str) -> None:
        self.folder = folder
        self.info: ModelInfo | None = None
        self.prompts: dict[str, tuple[int, str]] = {}
        self.inserts: dict[str, Span] = {}
        self._streams: defaultdict[str, list[Chunk]] = defaultdict(list)
        self._stored_marks: dict[str, str] = {}
        self.model = model
        self._journal = Journal(folder, "part", "uarcs-recording", 1)
        self._journal.read(self._index, self._check)

    def accepts(self, identity: Identity) -> bool:
        """Whether this can be the recorded model. If so, its marks are the recording's from now on."""
        assert self.info is not None
        if self.info.identity.contradicts(identity):
            return False
        self.info = replace(self.info, marks={**self.info.marks, **identity.marks})
        return True

    def update(self, info: ModelInfo) -> None:
        """A server's context and abilities are its latest. What was learned of the model stays."""
        if self.info is None:
            self.info = info
        elif "remote" in info.capabilities:
            self.info = replace(info, marks=self.info.marks, thinks=self.info.thinks)

    def find(self, stream: str, prefix: tuple[int, ...]) -> Chunk | None:
        """The chunk that holds the token after `prefix`. Runs that diverged are never spliced together."""
        for chunk in self._streams.get(stream, ()):
            used = len(prefix) - chunk.start
            overlaps = 0 <= used < len(chunk.span) and prefix[chunk.start :] == chunk.span.ids[:used]
            if overlaps and chunk.after == digest(prefix[: chunk.start]):
                return chunk
        return None

    def add_prompt(self, key: str, length: int, opening: str) -> None:
        self._append({"prompt": key, "length": length, "opening": opening})

    def add_insert(self, span: Span) -> None:
        self._append({"insert": span.text, **_span_fields(span)})

    def add_chunk(self, stream: str, prefix: tuple[int, ...], span: Span, **more: Any) -> Span:
        """Returns the span as stored, so that the first run sees the numbers that replays will."""
        row = {"stream": stream, "start": len(prefix), "after": digest(prefix), **_span_fields(span), **more}
        self._append(row)
        return _span(row)

    def add_call(self, stream: str, reply: CallRecord) -> Span:
        """A server's whole reply. It carries any marks that were learned after the header was written."""
        assert self.info is not None
        given = vars(reply) | {"notes": sorted(reply.notes)}
        more = {name: given[name] for name, usual in _FACTS.items() if given[name] != usual}
        if self.info.marks != self._stored_marks:
            more["marks"] = self.info.marks
        return self.add_chunk(stream, (), reply.span, prompt_tokens=reply.prefilled, **more)

    def close(self) -> None:
        self._journal.close()

    def _check(self, part: Path, header: dict[str, Any]) -> None:
        info = ModelInfo(**header["model"] | {"capabilities": frozenset(header["model"]["capabilities"])})
        if info.name != self.model:
            raise UarcsError(
                f"{self.folder} is a recording of {info.name}, not {self.model}; use another folder."
            )
        self.update(info)
        if not self.accepts(Identity(info.revision, header.get("marks", {}))):
            raise UarcsError(
                f"{part} was recorded with other weights than the parts before it; move it away."
            )

    def _index(self, row: dict[str, Any]) -> None:
        if "stream" in row:
            facts = {name: row[name] for name in _FACTS if name in row}
            self._streams[row["stream"]].append(
                Chunk(row["start"], row["after"], _span(row), row.get("prompt_tokens", 0), facts)
            )
            self._learn(row)
        elif "prompt" in row:
            self.prompts.setdefault(row["prompt"], (row["length"], row["opening"]))
        else:
            self.inserts.setdefault(row["insert"], _span(row))

    def _learn(self, row: dict[str, Any]) -> None:
        """A rerun then starts with the cap that the first run came to."""
        assert self.info is not None
        if row.get("thought") or (self.info.thinks is None and row["final"]):
            self.info = replace(self.info, thinks=row.get("thought", False))
        if "marks" in row:
            self._stored_marks |= row["marks"]
            self.info = replace(self.info, marks={**row["marks"], **self.info.marks})

    def _append(self, row: dict[str, Any]) -> None:
        self._journal.append(row, self._header)
        self._index(row)

    def _header(self) -> dict[str, Any]:
        assert self.info is not None
        model = asdict(self.info) | {"capabilities": sorted(self.info.capabilities)}
        return {"marks": model.pop("marks"), "model": model}


def _span_fields(span: Span) -> dict[str, Any]:
    return {
        "ids": span.ids,
        "pieces": span.pieces,
        "entropies": [round(nats * _UNITS_PER_NAT) for nats in span.entropies],
        "logprobs": [round(nats * _UNITS_PER_NAT) for nats in span.logprobs],
        "final": span.final,
    }


def _span(row: dict[str, Any]) -> Span:
    entropies, logprobs = (
        tuple(units / _UNITS_PER_NAT for units in row[name]) for name in ("entropies", "logprobs")
    )
    return Span(tuple(row["ids"]), tuple(row["pieces"]), entropies, logprobs, final=row["final"])
