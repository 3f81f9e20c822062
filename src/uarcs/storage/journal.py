"""Rows that outlive a kill: append-only JSON Lines parts in a folder, one part for each run."""

import json
import lzma
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from uarcs.core.errors import UarcsError
from uarcs.storage.files import replace_files, writing

Row = dict[str, Any]


class Journal:
    def __init__(self, folder: Path, name: str, format: str, version: int) -> None:
        self._folder, self._name = folder, name
        self._stamp = {"format": format, "version": version}
        self._part: Path | None = None
        self._writing = threading.Lock()

    def read(self, take: Callable[[Row], object], check: Callable[[Path, Row], None] | None = None) -> None:
        """Give every row to `take`, oldest first, and each part's header to `check` before its rows."""
        patterns = (f"{self._name}-*.jsonl", f"{self._name}-*.jsonl.xz")
        for part in sorted(part for pattern in patterns for part in self._folder.glob(pattern)):
            try:
                rows = _rows(part)
                if (header := next(rows, None)) is None:
                    continue
                if any(header[name] != value for name, value in self._stamp.items()):
                    raise UarcsError(
                        f"{part} has format version {header['version']}; upgrade uarcs to read it."
                    )
                if check:
                    check(part, header)
                for row in rows:
                    take(row)
            except (ValueError, KeyError, TypeError, EOFError, lzma.LZMAError) as error:
                raise UarcsError(f"{part} is damaged ({error!r}); restore it or move it away.") from error

    def append(self, row: Row, header: Callable[[], Row] = dict) -> None:
        with self._writing:
            # A write that fails may leave a torn row, which is harmless only while it is its part's last.
            part, self._part = self._part, None
            with writing(part or self._folder):
                self._part = self._extended(part, row) if part else self._begun(header(), row)

    def close(self) -> None:
        """Compress this run's part, if there is room. One that is left as it was is read all the same."""
        with self._writing:
            part, self._part = self._part, None
            if part:
                with suppress(OSError):
                    replace_files({part.with_suffix(".jsonl.xz"): lzma.compress(part.read_bytes())})
                    part.unlink()

    def _begun(self, header: Row, row: Row) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        part = self._folder / f"{self._name}-{time.time_ns()}-{secrets.token_hex(2)}.jsonl"
        try:
            return self._extended(part, self._stamp | header, row)
        except OSError:
            part.unlink(missing_ok=True)
            raise

    @staticmethod
    def _extended(part: Path, *rows: Row) -> Path:
        with part.open("a") as lines:
            lines.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in rows)
        return part


def _rows(part: Path) -> Iterator[Row]:
    with (lzma.open if part.suffix == ".xz" else open)(part, "rb") as lines:
        # A run killed while writing leaves its last line unfinished.
        yield from (json.loads(line) for line in lines if line.endswith(b"\n") and line.strip())


class Memo:
    """A mapping kept in a journal, for what is dear to work out again."""

    def __init__(self, folder: Path, name: str) -> None:
        self.known: dict[str, Any] = {}
        self._journal = Journal(folder, name, "uarcs-memo", 1)
        self._journal.read(self.known.update)

    def keep(self, values: dict[str, Any]) -> None:
        self._journal.append(values)
        self.known.update(values)

    def close(self) -> None:
        self._journal.close()
