"""The recording format: a folder of append-only JSON Lines parts, one for each run."""

import json
import lzma
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from uarcs.core.backend import ModelInfo
from uarcs.core.errors import UarcsError
from uarcs.core.identity import digest
from uarcs.core.span import Span

_FORMAT, _VERSION = "uarcs-recording", 1
_UNITS_PER_NAT = 1000


@dataclass(frozen=True)
class Chunk:
    """What one call generated."""

    start: int
    after: str
    """A digest of the `start` tokens of the reply before it."""
    span: Span
    prompt_tokens: int
    """What a server charged for reading."""


class Recording:
    def __init__(self, folder: Path, model: str) -> None:
        self.folder = folder
        self.info: ModelInfo | None = None
        self.prompts: dict[str, tuple[int, str]] = {}
        self.inserts: dict[str, Span] = {}
        self._streams: defaultdict[str, list[Chunk]] = defaultdict(list)
        self._part: Path | None = None
        self._writing = threading.Lock()
        for part in sorted([*folder.glob("part-*.jsonl"), *folder.glob("part-*.jsonl.xz")]):
            try:
                self._load(part, model)
            except (ValueError, KeyError, TypeError, EOFError, lzma.LZMAError) as error:
                raise UarcsError(f"{part} is damaged ({error!r}); restore it or move it away.") from error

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

    def add_chunk(self, stream: str, prefix: tuple[int, ...], span: Span, prompt_tokens: int = 0) -> Span:
        """Returns the span as stored, so that the first run sees the numbers that replays will."""
        row = {"stream": stream, "start": len(prefix), "after": digest(prefix), **_span_fields(span)}
        self._append(row | {"prompt_tokens": prompt_tokens} if prompt_tokens else row)
        return _span(row)

    def close(self) -> None:
        """Compress this run's part. A part that was never closed is read all the same."""
        with self._writing:
            if self._part:
                partial = self._part.with_suffix(".partial")
                partial.write_bytes(lzma.compress(self._part.read_bytes()))
                partial.replace(self._part.with_suffix(".jsonl.xz"))
                self._part.unlink()
                self._part = None

    def _load(self, part: Path, model: str) -> None:
        rows = _rows(part)
        if (header := next(rows, None)) is None:
            return
        if (header["format"], header["version"]) != (_FORMAT, _VERSION):
            raise UarcsError(f"{part} has format version {header['version']}; upgrade uarcs to read it.")
        info = ModelInfo(**header["model"] | {"capabilities": frozenset(header["model"]["capabilities"])})
        if info.name != model:
            raise UarcsError(f"{self.folder} is a recording of {info.name}, not {model}; use another folder.")
        if self.info and self.info.revision != info.revision:
            raise UarcsError(
                f"{part} was recorded with other weights than the parts before it; move it away."
            )
        self.info = self.info or info
        for row in rows:
            self._index(row)

    def _index(self, row: dict[str, Any]) -> None:
        if "stream" in row:
            self._streams[row["stream"]].append(
                Chunk(row["start"], row["after"], _span(row), row.get("prompt_tokens", 0))
            )
        elif "prompt" in row:
            self.prompts.setdefault(row["prompt"], (row["length"], row["opening"]))
        else:
            self.inserts.setdefault(row["insert"], _span(row))

    def _append(self, row: dict[str, Any]) -> None:
        assert self.info is not None
        with self._writing:
            rows = [row]
            if self._part is None:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._part = self.folder / f"part-{time.time_ns()}-{secrets.token_hex(2)}.jsonl"
                model = asdict(self.info) | {"capabilities": sorted(self.info.capabilities)}
                rows.insert(0, {"format": _FORMAT, "version": _VERSION, "model": model})
            with self._part.open("a") as part:
                part.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in rows)
            self._index(row)


def _rows(part: Path) -> Iterator[dict[str, Any]]:
    with (lzma.open if part.suffix == ".xz" else open)(part, "rb") as lines:
        # A run killed while writing leaves its last line unfinished.
        yield from (json.loads(line) for line in lines if line.endswith(b"\n") and line.strip())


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
