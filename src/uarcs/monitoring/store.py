"""The monitoring database, in SQLite. Its methods block, and take one thread at a time."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from uarcs.core.errors import UarcsError
from uarcs.datasets.grading import is_correct
from uarcs.datasets.problems import Problem

_APPLICATION, _VERSION = 0x75617263, 1
_KEPT_SECONDS = 30 * 86400
_SCHEMA = f"""
BEGIN;
CREATE TABLE requests (
    id TEXT PRIMARY KEY, time REAL NOT NULL, source TEXT NOT NULL, kind TEXT NOT NULL,
    answer TEXT, candidates TEXT NOT NULL, confidence REAL, question TEXT,
    truth TEXT, was_right INTEGER, had_right INTEGER
);
CREATE INDEX labelled ON requests (time) WHERE truth IS NOT NULL;
CREATE INDEX unlabelled ON requests (time) WHERE truth IS NULL;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class Store:
    def __init__(self, file: Path) -> None:
        try:
            file.touch(0o600)
            self._database = database = sqlite3.connect(file, check_same_thread=False)
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                database.executescript(_SCHEMA)
            found = [
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version")
            ]
        except (OSError, sqlite3.Error) as error:
            raise UarcsError(f"Cannot open {file} ({error}); give --database another file.") from None
        if found != [_APPLICATION, _VERSION]:
            fix = (
                "a later uarcs; upgrade"
                if found[0] == _APPLICATION
                else "another program; give --database a new file"
            )
            raise UarcsError(f"{file} was written by {fix}.")
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        database.row_factory = sqlite3.Row

    def add(
        self,
        id: str,
        source: str,
        kind: str,
        answer: str | None,
        candidates: list[str],
        confidence: float | None,
        question: str | None,
    ) -> None:
        """Requests that nobody labels are dropped after thirty days."""
        now = time.time()
        with self._database as database:
            row = (id, now, source, kind, answer, json.dumps(candidates), confidence, question)
            database.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", row)
            database.execute("DELETE FROM requests WHERE truth IS NULL AND time < ?", (now - _KEPT_SECONDS,))

    def label(self, id: str, truth: str) -> dict[str, bool] | None:
        """Grade a past request against its true answer. Returns None if it is not on record."""
        row = self._database.execute("SELECT * FROM requests WHERE id = ?", (id,)).fetchone()
        if row is None:
            return None
        problem = Problem(id, row["question"] or "", truth, row["kind"])
        right = is_correct(problem, row["answer"])
        had_right = right or any(is_correct(problem, answer) for answer in json.loads(row["candidates"]))
        with self._database as database:
            database.execute(
                "UPDATE requests SET truth = ?, was_right = ?, had_right = ? WHERE id = ?",
                (truth, right, had_right, id),
            )
        return {"right": right, "right_candidate_existed": had_right}

    def unlabelled(self, limit: int) -> list[dict[str, Any]]:
        columns = "id, time, question, answer, confidence"
        return self._rows(
            f"SELECT {columns} FROM requests WHERE truth IS NULL AND question IS NOT NULL "
            "ORDER BY time DESC LIMIT ?",
            limit,
        )

    def audit(self, since: float = 0, by_day: bool = True) -> list[dict[str, Any]]:
        return self._rows(
            f"""SELECT {"date(time, 'unixepoch')" if by_day else "NULL"} AS day, source, count(*) AS labelled,
                avg(was_right) AS accuracy, sum(had_right) AS with_right_candidate,
                1.0 * sum(had_right AND NOT was_right) / sum(had_right) AS wrong_pick_rate
            FROM requests WHERE truth IS NOT NULL AND time >= ? GROUP BY day, source ORDER BY day, source""",
            since,
        )

    def last_canary(self) -> float:
        query = "SELECT coalesce(max(time), 0) FROM requests WHERE truth IS NOT NULL AND source = 'canary'"
        return float(self._database.execute(query).fetchone()[0])

    def close(self) -> None:
        self._database.close()

    def _rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        with closing(self._database.execute(query, values)) as rows:
            return [dict(row) for row in rows]
