"""What the owners of wide tables share. A dataclass's fields are its table's columns."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar, Generic, TypeVar

from tieline.store import steps
from tieline.store.database import Store

R = TypeVar("R")


class Owner:
    def __init__(self, store: Store) -> None:
        self._store = store

    def _delete_in_steps(self, table: str, key: tuple[str, ...], condition: str) -> None:
        """Walks a long table by its primary key. In a stepped write, it commits as it goes."""
        columns, marks = ", ".join(key), ", ".join("?" * len(key))
        start = self._store.rows(f"SELECT {columns} FROM {table} ORDER BY {columns} LIMIT 1")
        rest = f"FROM {table} WHERE ({columns}) >= ({marks})"
        while start:
            end = self._store.rows(f"SELECT {columns} {rest} ORDER BY {columns} LIMIT 1 OFFSET 50", *start[0])
            bound = f"AND ({columns}) < ({marks})" if end else ""
            self._store.run(f"DELETE {rest} {bound} AND {condition}", *start[0], *(end[0] if end else ()))
            start = end
            steps.may_commit()


class Table(Owner, Generic[R]):
    _computed: ClassVar[dict[str, str]] = {}  # The fields that are read through an expression.

    def __init__(self, store: Store, name: str, row: Callable[..., R], key: tuple[str, ...]) -> None:
        super().__init__(store)
        self._name, self._row, self._key = name, row, key
        columns = [field.name for field in fields(row)]  # type: ignore[arg-type]
        self._values = attrgetter(*columns)
        read = (self._computed.get(column, f"{name}.{column}") for column in columns)
        self._query = f"SELECT {', '.join(read)} FROM {name} "
        self._insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        self._by_key = "WHERE " + " AND ".join(f"{column} = ?" for column in key)

    def add(self, row: R) -> None:
        self._store.run(self._insert, *self._values(row))

    def remove(self, row: R) -> None:
        self._store.run(f"DELETE FROM {self._name} {self._by_key}", *self._key_of(row))

    def _select(self, clauses: str, *values: Any) -> list[R]:
        return [self._row(*found) for found in self._store.each(self._query + clauses, *values)]

    def _first(self, clauses: str, *values: Any) -> R | None:
        found = self._store.rows(f"{self._query}{clauses} LIMIT 1", *values)
        return self._row(*found[0]) if found else None

    def _get(self, *key: Any) -> R | None:
        return self._first(self._by_key, *key)

    def _set(self, row: R, **wanted: Any) -> bool:
        """Changes the row here and in the table, and says whether the table's was different."""
        sql = _update(self._name, tuple(wanted), self._by_key)
        changed = self._store.run(sql, *wanted.values(), *self._key_of(row))
        for column, value in wanted.items():
            setattr(row, column, value)
        return bool(changed)

    def _key_of(self, row: R) -> list[Any]:
        return [getattr(row, column) for column in self._key]


@cache
def _update(table: str, columns: tuple[str, ...], where: str) -> str:
    assignments = ", ".join(f"{column} = ?{number}" for number, column in enumerate(columns, 1))
    differs = " OR ".join(f"{column} IS NOT ?{number}" for number, column in enumerate(columns, 1))
    return f"UPDATE {table} SET {assignments} {where} AND ({differs})"
