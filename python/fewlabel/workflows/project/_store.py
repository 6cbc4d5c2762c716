"""The answers on disk: a log of steps, in an SQLite file beside the table."""

import glob
import json
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fewlabel._utils import create
from fewlabel.columns import some

_APPLICATION, _VERSION = 0x66776C62, 1  # "fwlb"
_SCHEMA = f"""
CREATE TABLE rows (id INTEGER PRIMARY KEY, cells TEXT NOT NULL, label TEXT, copy INTEGER, pictures TEXT);
CREATE TABLE steps (id INTEGER PRIMARY KEY, step TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0);
CREATE TABLE estimates (labels INTEGER PRIMARY KEY, accuracy REAL, low REAL, high REAL);
CREATE TABLE exports (name TEXT PRIMARY KEY, checksum TEXT NOT NULL);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {_VERSION};
"""


class StoredRow(NamedTuple):
    """A row as it was when it was answered."""

    cells: dict[str, str]  # by column
    label: str  # its cell in the label column
    copy: int  # how many equal rows lay before it
    pictures: str  # a checksum of the files that it names


class Store:
    """It holds the file's lock until it is closed, so no other command can open it. One thread at a time."""

    def __init__(self, table: Path, *subject: str) -> None:
        """The `subject` is the label column, after its sheet if it has one."""
        parts = (
            re.sub(r"[^\w -]", lambda odd: f"%{ord(odd[0]):X}", part.casefold())[:40] for part in subject
        )
        self.path, self.notes = table.with_name(".".join([table.name, *parts, "sqlite"])), list[str]()
        if not self.path.exists():
            if others := sorted(
                path.name for path in table.parent.glob(f"{glob.escape(table.name)}.*.sqlite")
            ):
                self.notes.append(
                    f"This column is new. Answers for other columns or sheets are in {some(others)}."
                )
            create(self.path, [table.stat()])
        self._database = sqlite3.connect(self.path, timeout=1, check_same_thread=False)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        with self._transaction() as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; BEGIN EXCLUSIVE"
            )
            owner, version, changes = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            )
            if not changes:
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
            elif owner != _APPLICATION:
                raise ValueError(f"{self.path} is not fewlabel's, but the answers belong there. Rename it.")
            elif version > _VERSION:
                raise ValueError(f"{self.path} was written by a later release. Upgrade fewlabel.")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database:
                yield self._database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                advice = "Use that command's page, or stop it first"
                raise ValueError(f"{self.path} is open in another fewlabel app. {advice}.") from error
            raise ValueError(f"The answers' file {self.path} cannot be used: {error}.") from error

    def _select(self, query: str) -> list[Any]:
        with self._transaction() as database:
            return database.execute(query).fetchall()

    def close(self) -> None:
        self._database.close()

    def rows(self) -> dict[int, StoredRow]:
        found = self._select("SELECT id, cells, label, copy, pictures FROM rows")
        return {key: StoredRow(json.loads(cells), *rest) for key, cells, *rest in found}

    def steps(self) -> dict[int, dict[str, Any]]:
        """Those that were not undone, in order. They name rows by their keys."""
        found = self._select("SELECT id, step FROM steps WHERE NOT undone ORDER BY id")
        return {key: json.loads(step) for key, step in found}

    def add(self, step: dict[str, Any], rows: Sequence[tuple[int, StoredRow]]) -> int:
        """A step, and the rows that it is the first to name. Both are on disk when this gives its key."""
        with self._transaction() as database:
            values = [(key, json.dumps(cells), *rest) for key, (cells, *rest) in rows]
            database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", values)
            return database.execute("INSERT INTO steps (step) VALUES (?)", [json.dumps(step)]).lastrowid or 0

    def undo(self, key: int) -> None:
        with self._transaction() as database:
            database.execute("UPDATE steps SET undone = 1 WHERE id = ?", [key])

    def estimates(self) -> list[tuple[int, float, float, float]]:
        """The labels, the accuracy and its interval, of each fit so far."""
        return self._select("SELECT * FROM estimates ORDER BY labels")

    def add_estimate(self, labels: int, accuracy: float, interval: tuple[float, float]) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM estimates WHERE labels >= ?", [labels])
            database.execute("INSERT INTO estimates VALUES (?, ?, ?, ?)", [labels, accuracy, *interval])

    def exports(self) -> dict[str, str]:
        """The checksum of each file that was exported, by its name."""
        return dict(self._select("SELECT name, checksum FROM exports"))

    def add_exports(self, checksums: dict[str, str]) -> None:
        with self._transaction() as database:
            database.executemany("REPLACE INTO exports VALUES (?, ?)", checksums.items())
