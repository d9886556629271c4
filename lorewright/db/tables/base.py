"""The base class, column types and helpers that the tables share."""

import json
from typing import Annotated, Any, ClassVar

from pydantic_core import from_json
from sqlalchemy import BigInteger, Dialect, Double, ForeignKey, Index, Integer, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from lorewright import jsontext
from lorewright.jsontext import JsonObject
from lorewright.ranges import Span


class Json(TypeDecorator[Any]):
    """JSON kept as text: PostgreSQL's own type refuses NUL and lone surrogates, which real chats contain."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else jsontext.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        try:
            return from_json(value, cache_strings="keys")
        except (ValueError, TypeError):  # the faster parser refuses lone surrogates and very deep nesting
            return json.loads(value)


# SQLite auto-increments only a column of type INTEGER, which holds 64 bits there anyway.
_BIG = BigInteger().with_variant(Integer, "sqlite")
Id = Annotated[int, mapped_column(primary_key=True)]
Time = float
"""Seconds since the epoch."""


def owned_by(column: str, *, primary_key: bool = False) -> Mapped[int]:
    return mapped_column(ForeignKey(column, ondelete="CASCADE"), primary_key=primary_key)


def refers_to(column: str) -> Mapped[Any]:
    return mapped_column(ForeignKey(column, ondelete="SET NULL"), index=True)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {JsonObject: Json, list[str]: Json, str: Text, float: Double, int: _BIG}

    def column_values(self) -> dict[str, Any]:
        """The columns that have been set on this new object, as the parameters of a Core `INSERT`."""
        attributes = vars(self)
        return {column.name: attributes[key] for key, column in self.__mapper__.columns.items() if key in attributes}


def unique(*columns: str) -> Index:
    return Index(None, *columns, unique=True)


class Ranged:
    """A range of a chat's positions. A sync moves it with its messages."""

    start: Mapped[int | None] = mapped_column("range_start")
    end: Mapped[int | None] = mapped_column("range_end")

    @property
    def span(self) -> Span | None:
        return None if self.start is None or self.end is None else Span(self.start, self.end)

    def move_to(self, span: Span | None) -> None:
        self.start, self.end = (None, None) if span is None else (span.start, span.end)
