"""Read a JSON, JSON Lines, CSV, TSV or Parquet file as records, whatever they mean."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from uarcs.core.errors import UarcsError

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 30
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Record:
    """One row or object. `fields` is keyed by `column_key`; `place` says where it is, for messages."""

    fields: dict[str, Any]
    place: str
    separator: str | None = None


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """A column's name without the case, spacing and punctuation that vary from file to file."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_records(path: Path, key_columns: Collection[str]) -> list[Record]:
    """A file's records. A table's header is the first row that names one of `key_columns`."""
    if path.suffix.lower() in {".parquet", ".pq"}:
        return list(_objects(path, _parquet_rows(path)))
    text = _read_text(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_table = suffix in {".csv", ".tsv"} or (
        suffix not in {".json", ".jsonl", ".ndjson"} and not text.lstrip().startswith(("{", "["))
    )
    if not text.strip():
        return []
    return list(
        _table_records(path, text, key_columns) if is_table else _json_records(path, text, key_columns)
    )


def _read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return str(file.read())
    except UnicodeDecodeError:
        raise UarcsError(f"{path} is not UTF-8 text; save it as UTF-8 CSV or JSON Lines.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise UarcsError(f"Cannot read {path}: {cause}. Give the path of a whole data file.") from None


def _parquet_rows(path: Path) -> list[Any]:
    import pyarrow.parquet

    try:
        return list(pyarrow.parquet.read_table(path).to_pylist())
    except (OSError, pyarrow.ArrowException) as error:
        raise UarcsError(f"Cannot read {path} ({error}); give the path of a whole Parquet file.") from None


def _json_records(path: Path, text: str, key_columns: Collection[str]) -> Iterator[Record]:
    values = list(_json_values(path, text))
    return _objects(path, _unwrapped(path, values[0], key_columns) if len(values) == 1 else values)


def _objects(path: Path, values: list[Any]) -> Iterator[Record]:
    for number, value in enumerate(values, start=1):
        place = f"{path}, record {number}"
        if not isinstance(value, dict):
            raise UarcsError(f'{place} is not an object; write it as {{"question": ..., "answer": ...}}.')
        if any(field not in (None, "") for field in value.values()):
            yield Record({column_key(name): field for name, field in value.items()}, place)


def _json_values(path: Path, text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    position = 0
    while (gap := _SPACE.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise UarcsError(
                f"{path}, line {error.lineno} is not valid JSON ({error.msg}); fix it."
            ) from None
        yield value


def _unwrapped(path: Path, value: Any, key_columns: Collection[str]) -> list[Any]:
    """The records of a file that holds one value: a list, an object around a list, or a single record."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or any(column_key(name) in key_columns for name in value):
        return [value]
    lists = [
        name
        for name, field in value.items()
        if isinstance(field, list) and field and isinstance(field[0], dict)
    ]
    if len(lists) > 1:
        raise UarcsError(f"{path} holds several lists ({', '.join(lists)}); save the one you want by itself.")
    return list(value[lists[0]]) if lists else [value]


def _table_records(path: Path, text: str, key_columns: Collection[str]) -> Iterator[Record]:
    separator, header_line, header = _find_header(path, text, key_columns)
    named = [name for name in header if name]
    if repeated := next((name for name in named if named.count(name) > 1), None):
        raise UarcsError(f"{path} has two columns named {repeated!r}; rename one.")
    for line, cells in _rows(path, text, separator):
        if line <= header_line or not any(cells) or [column_key(cell) for cell in cells] == header:
            continue
        place = f"{path}, line {line}"
        if any(cells[len(header) :]):
            raise UarcsError(
                f"{place} has more cells than the header; quote any text that holds {separator!r}."
            )
        cells += [""] * (len(header) - len(cells))
        yield Record(
            {name: cell for name, cell in zip(header, cells, strict=False) if name}, place, separator
        )


def _find_header(path: Path, text: str, key_columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, line number and column keys of the header."""
    found = [
        (separator, line, header)
        for line, row in enumerate(text.split("\n", _HEADER_SEARCH_ROWS)[:_HEADER_SEARCH_ROWS], start=1)
        for separator in _SEPARATORS
        if (header := [column_key(cell) for cell in row.split(separator)])
        and any(name in key_columns for name in header)
    ]
    if not found:
        raise UarcsError(
            f"{path} has no header with a column named {next(iter(key_columns))!r}; "
            "add one, or name the question column with --question-column."
        )
    # A title may be the very word "Question", so a row with several names is preferred.
    separator, line, _ = max(found, key=lambda candidate: sum(map(bool, candidate[2])) > 1)
    cells = next(cells for start, cells in _rows(path, text, separator) if start >= line)
    return separator, line, [column_key(cell) for cell in cells]


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UarcsError(
            f"{path}, line {line} cannot be read ({error}); quote the whole cell and double any quotes in it."
        ) from None
