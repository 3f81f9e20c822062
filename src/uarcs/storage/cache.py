"""The user's cache folder. Everything in it can be rebuilt, so it is always safe to delete."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from uarcs.storage.files import replace_files


class Cache:
    """One kind of file, of which the oldest are dropped past a total size."""

    def __init__(self, kind: str, most_bytes: int) -> None:
        self.folder = Path(os.environ.get("UARCS_CACHE") or platformdirs.user_cache_dir("uarcs")) / kind
        self._most_bytes = most_bytes
        self._until_trim = 0

    def save(self, name: str, write: Callable[[Path], object]) -> None:
        """The file appears whole or not at all. On a full or read-only disk it is simply not kept."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            replace_files({self.folder / name: write}, durable=False)
            self._until_trim -= (self.folder / name).stat().st_size
            if self._until_trim < 0:
                self._trim()

    def _trim(self) -> None:
        self._until_trim = self._most_bytes // 20
        files = sorted((file.stat().st_mtime, file.stat().st_size, file) for file in self.folder.rglob("*.*"))
        excess = sum(size for _, size, _ in files) - self._most_bytes
        for _, size, file in files[:-1]:
            if excess <= 0:
                break
            file.unlink()
            excess -= size
