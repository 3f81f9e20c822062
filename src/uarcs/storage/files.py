"""Files are replaced whole or not at all, however a write ends."""

import glob
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

Content = bytes | Callable[[Path], object]
"""A file's bytes, or a function that writes them to the path that it is given."""


@contextmanager
def writing(file: Path) -> Iterator[None]:
    """A full disk's own error names no file."""
    try:
        yield
    except OSError as error:
        named = type(error)(
            f"Cannot write {file} ({error.strerror or error}); make room, or write elsewhere."
        )
        named.errno = error.errno
        raise named from error


def replace_files(contents: Mapping[Path, Content], durable: bool = True) -> None:
    """All are drafted before any is moved into place, in the order given.

    Once the first has moved, the drafts of the rest outlive a kill. `durable` ones outlive a power cut too.
    """
    # A draft keeps its file's suffix, which some writers read.
    prefix, targets = f".draft-{secrets.token_hex(4)}-", {file: file.resolve() for file in contents}
    drafts = {file: target.with_name(prefix + target.name) for file, target in targets.items()}
    try:
        for file, content in contents.items():
            with writing(file):
                _draft(drafts[file], content, targets[file], durable)
        for file, draft in drafts.items():
            with writing(file):
                draft.replace(targets[file])
    finally:
        if os.path.exists(next(iter(drafts.values()))):
            for draft in drafts.values():
                with suppress(OSError):
                    draft.unlink()


def drafts_of(file: Path) -> list[Path]:
    """What an interrupted `replace_files` had yet to move there."""
    return list(file.parent.glob(f".draft-*-{glob.escape(file.name)}"))


def replace_run(folder: Path, contents: Mapping[str, Content]) -> list[str]:
    """Write a run's files, and return a note if they took the place of another run's, which are kept.

    The first file, given as bytes, tells one run from another.
    """
    files = {folder / name: content for name, content in contents.items()}
    first, old = next(iter(files)), {file: file.read_bytes() for file in files if file.is_file()}
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    if not old or old.get(first) == files[first]:
        replace_files(files)
        return []
    earlier = next(each for number in count(1) if not (each := folder / f"earlier-{number}").exists())
    with writing(earlier):
        earlier.mkdir()
    try:
        replace_files({earlier / file.name: _copy_of(file) for file in old} | files)
    finally:
        with suppress(OSError):
            earlier.rmdir()
    return [f"{folder} held another run, which is kept in {earlier}."]


def _copy_of(file: Path) -> Content:
    return lambda draft: shutil.copy2(file, draft)


def _draft(draft: Path, content: Content, target: Path, durable: bool) -> None:
    if target.exists() and not target.is_file():
        raise OSError("it is not a plain file")
    if isinstance(content, bytes):
        draft.write_bytes(content)
    else:
        content(draft)
    if durable:
        with draft.open("rb") as written:
            os.fsync(written.fileno())
    if target.exists():
        shutil.copymode(target, draft)
