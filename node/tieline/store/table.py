"""What the owners of wide tables share. A dataclass's fields are its table's columns."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from operator import attrgetter
from typing import Any, Generic, TypeVar

from tieline.store.database import Store

R = TypeVar("R")


class Owner:
    def __init__(self, store: Store) -> None:
        self._store = store


class Table(Owner, Generic[R]):
    def __init__(self, store: Store, name: str, row: Callable[..., R], key: tuple[str, ...]) -> None:
        super().__init__(store)
        self._name, self._row, self._key = name, row, key
        columns = [field.name for field in fields(row)]  # type: ignore[arg-type]
        self._values = attrgetter(*columns)
        self._query = f"SELECT {', '.join(f'{name}.{column}' for column in columns)} FROM {name} "
        self._insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        self._by_key = "WHERE " + " AND ".join(f"{column} = ?" for column in key)

    def add(self, row: R) -> None:
        self._store.run(self._insert, *self._values(row))

    def remove(self, row: R) -> None:
        self._store.run(f"DELETE FROM {self._name} {self._by_key}", *self._key_of(row))

    def _select(self, clauses: str, *values: Any) -> list[R]:
        return [self._row(*found) for found in self._store.rows(self._query + clauses, *values)]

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
