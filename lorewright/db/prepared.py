"""The statements that every job and every poll runs, compiled once and given straight to the database's driver.

SQLAlchemy still writes the SQL, converts the values and tracks the objects. What is skipped is its preparation for each
run, which takes several times as long as these small statements do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, Generic, TypeVarTuple, cast

from sqlalchemy import (
    ClauseElement,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Insert,
    Select,
    Table,
    TextClause,
    Update,
    insert,
    inspect,
)
from sqlalchemy.orm import Mapper, Session, make_transient_to_detached
from sqlalchemy.orm.attributes import instance_state
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler

from lorewright.db.drivers import driver_cursor
from lorewright.lazy import cached_property

Ts = TypeVarTuple("Ts")

Values = Mapping[str, object]
_Converters = Mapping[int, Callable[[Any], Any]]


@dataclass(frozen=True)
class _Compiled:
    sql: str
    constants: Values
    order: Sequence[str] | None
    """Nothing if the driver takes values by name."""
    converters: Mapping[str, Callable[[Any], Any]]

    @classmethod
    def of(cls, statement: ClauseElement, dialect: Dialect, values: Values) -> "_Compiled":
        compiled = cast(SQLCompiler, statement.compile(dialect=dialect, column_keys=list(values)))
        expanded = compiled.construct_expanded_state(dict(values))
        converters = {
            name: convert
            for name in values
            if (convert := compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
        }
        constants = {name: value for name, value in expanded.parameters.items() if name not in values}
        return cls(expanded.statement, constants, expanded.positiontup, converters)

    def bound(self, values: Values) -> Any:
        named = {**self.constants, **values}
        for name, convert in self.converters.items():
            named[name] = convert(named[name])
        return named if self.order is None else [named[name] for name in self.order]


class _Objects:
    """Makes a mapped class's objects from rows, as the ORM does: one for each key, which then keeps its own values."""

    def __init__(self, mapper: Mapper[Any]) -> None:
        self.mapper = mapper
        stored = {attribute.key: attribute.columns[0] for attribute in mapper.column_attrs}
        self._names = list(stored)
        self._key = [self._names.index(mapper.get_property_by_column(column).key) for column in mapper.primary_key]
        self.joined = {each.key: _objects(each.mapper) for each in mapper.relationships if each.lazy == "joined"}
        self.columns: list[ColumnElement[Any]] = [*stored.values()]
        for related in self.joined.values():
            self.columns += related.columns
        self._stored_in = {name: [column.name] for name, column in stored.items()} | {
            each.key: [column.name for column in each.local_columns] for each in mapper.relationships
        }

    def make(self, session: Session, cells: Sequence[Any]) -> Any:
        key = tuple(cells[index] for index in self._key)
        if None in key:
            return None  # an outer join found nothing
        made = session.identity_map.get(self.mapper.identity_key_from_primary_key(key))
        if made is None:
            made, start = self.mapper.class_manager.new_instance(), len(self._names)
            vars(made).update(zip(self._names, cells, strict=False))
            make_transient_to_detached(made)
            session.add(made)
            for name, related in self.joined.items():
                vars(made)[name] = related.make(session, cells[start:])
                start += len(related.columns)
        return made

    def changed_columns(self, row: object) -> set[str]:
        return {name for attribute in instance_state(row).committed_state for name in self._stored_in[attribute]}


class Prepared(Generic[*Ts]):
    """A SELECT of plain columns, the first of which may be a mapped class. Each `bindparam` takes a single value."""

    def __init__(self, statement: Select[*Ts]) -> None:
        self._given = cast(Select[*tuple[Any, ...]], statement)
        self._compiled: dict[str, tuple[_Compiled, _Converters]] = {}

    def rows(self, session: Session, values: Values) -> list[tuple[*Ts]]:
        if session.autoflush and self._would_miss_changes(session):
            session.flush()
        rows = self.cells(session.connection(), values)
        if objects := self._objects:
            rows = [(objects.make(session, row), *row[len(objects.columns) :]) for row in rows]
        return cast(list[tuple[*Ts]], rows)

    def cells(self, connection: Connection, values: Values) -> list[Sequence[Any]]:
        dialect = connection.dialect
        compiled, converters = self._compiled.get(dialect.name) or (_Compiled.of(self._flat, dialect, values), None)
        with driver_cursor(connection, compiled.sql) as cursor:
            cursor.execute(compiled.sql, compiled.bound(values))
            rows = list(cursor.fetchall())
            if converters is None:  # they depend on the types that the database reports
                described = enumerate(zip(self._flat.selected_columns, cursor.description or (), strict=True))
                converters = {
                    index: convert
                    for index, (column, (_, type_code, *_)) in described
                    if (convert := column.type.dialect_impl(dialect).result_processor(dialect, type_code))
                }
                self._compiled[dialect.name] = compiled, converters
        return [_converted(row, converters) for row in rows] if converters else rows

    @cached_property
    def _objects(self) -> _Objects | None:
        first = self._given.column_descriptions[0]
        return _objects(inspect(first["entity"])) if first["expr"] is first.get("entity") else None

    @cached_property
    def _flat(self) -> Select[*tuple[Any, ...]]:
        if self._objects is None:
            return self._given
        statement = self._with_first(self._objects.columns)
        for name in self._objects.joined:
            statement = statement.outerjoin(getattr(self._objects.mapper.class_, name))
        return statement

    def _with_first(self, columns: Sequence[ColumnElement[Any]]) -> Select[*tuple[Any, ...]]:
        others = (column["expr"] for column in self._given.column_descriptions[1:])
        return self._given.with_only_columns(*columns, *others, maintain_column_froms=True)

    @cached_property
    def _deciding(self) -> dict[str, set[str]]:
        """By table, the columns that decide the answer. An object's others do not, since it keeps its own values."""
        asked = self._with_first(self._objects.mapper.primary_key) if self._objects else self._given
        deciding: dict[str, set[str]] = {}
        for part in chain(*map(visitors.iterate, (asked, *asked.get_final_froms()))):
            for column in part.base_columns if isinstance(part, Column) else ():
                if isinstance(column, Column):
                    deciding.setdefault(column.table.name, set()).add(column.name)
        return deciding

    def _would_miss_changes(self, session: Session) -> bool:
        """Other changes can wait, and then share their statements. A deletion may cascade anywhere."""
        deciding = self._deciding
        if session.deleted or any(row.__tablename__ in deciding for row in session.new):
            return True
        changed = (row for row in session.dirty if row.__tablename__ in deciding)
        return any(_objects(row.__mapper__).changed_columns(row) & deciding[row.__tablename__] for row in changed)


class PreparedWrite:
    """A write that no object in the session hears of. Each row names the same values, and no default is filled in."""

    def __init__(self, statement: Insert | Update | TextClause) -> None:
        self._statement = statement.inline() if isinstance(statement, Insert) else statement
        self._compiled: dict[str, _Compiled] = {}

    def __call__(self, session: Session, *rows: Values) -> None:
        connection = session.connection()
        if (name := connection.dialect.name) not in self._compiled:
            self._compiled[name] = _Compiled.of(self._statement, connection.dialect, rows[0])
        compiled = self._compiled[name]
        with driver_cursor(connection, compiled.sql) as cursor:
            if len(rows) == 1:  # psycopg sets up a pipeline for `executemany`
                cursor.execute(compiled.sql, compiled.bound(rows[0]))
            else:
                cursor.executemany(compiled.sql, [compiled.bound(row) for row in rows])


def store(session: Session, row: object) -> None:
    """Insert a new object that the session need not track. The object does not learn its id."""
    write, columns = _insertion(inspect(type(row)))
    given = vars(row)
    write(session, {each.name: given.get(name, each.default and each.default.arg) for name, each in columns.items()})


@cache
def _insertion(mapper: Mapper[Any]) -> tuple[PreparedWrite, dict[str, Any]]:
    counted_up = cast(Table, mapper.local_table).autoincrement_column
    columns = {name: column for name, column in mapper.columns.items() if column is not counted_up}
    return PreparedWrite(insert(mapper)), columns


@cache
def _objects(mapper: Mapper[Any]) -> _Objects:
    return _Objects(mapper)


def _converted(row: Sequence[Any], converters: _Converters) -> Sequence[Any]:
    cells = list(row)
    for index, convert in converters.items():
        cells[index] = convert(cells[index])
    return tuple(cells)
