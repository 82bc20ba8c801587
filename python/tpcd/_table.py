"""Named columns of one length, and their form in messages."""

import copy
from collections.abc import Container, Iterator, KeysView, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, bytes_of, converted, joined, viewed, whole_number
from ._conditions import Conditions
from ._errors import AbsentError, FormatError
from ._wire import Message

Value = TypeVar("Value", bound=np.generic)
MAX_COUNT = 2**32 - 1


class Column(Generic[Value]):
    """Declares a table's column. One that is not `by_item` has a length of its own."""

    def __init__(
        self, dtype: type[Value], width: int = 1, *, required: bool = False, by_item: bool = True
    ) -> None:
        self.dtype, self.width, self.required, self.by_item = dtype, width, required, by_item

    def zeros(self, count: int) -> NDArray[Value]:
        return np.zeros((count, self.width) if self.width > 1 else count, self.dtype)

    def __set_name__(self, table: type["Table"], name: str) -> None:
        self.name = name
        table._schema = {**table._schema, name: self}

    def __get__(self, table: "Table", _: object = None) -> NDArray[Value]:
        if table is None:  # looked up on the class, as help() does
            return self
        return table[self.name]


class Table:
    """Columns by attribute or by name. Those read from a message are read-only views of it."""

    _schema: ClassVar[dict[str, Column[Any]]] = {}
    _count_key: ClassVar[str] = "count"
    _prefix: ClassVar[str] = ""  # of its columns' keys in a message
    _conditions: Conditions | None = None

    def __init_subclass__(cls, columns: Mapping[str, Column[Any]] | None = None) -> None:
        """Takes the columns that its body does not declare."""
        for name, column in (columns or {}).items():
            if hasattr(cls, name):
                raise TypeError(f"the column `{name}` would hide {cls.__name__}.{name}")
            setattr(cls, name, column)
            column.__set_name__(cls, name)

    if TYPE_CHECKING:  # a type checker cannot see those

        def __getattr__(self, name: str) -> Array: ...

    def __init__(self, **columns: ArrayLike) -> None:
        if unknown := sorted(columns.keys() - self._schema.keys()):
            raise FormatError(
                f"{type(self).__name__} have no column `{unknown[0]}`; "
                f"theirs are {', '.join(self._schema)}"
            )
        self._columns = {
            name: converted(name, columns[name], column.dtype)
            for name, column in self._schema.items()
            if name in columns
        }
        self._check()

    @classmethod
    def _required(cls, present: Container[str]) -> list[str]:
        """The columns that it needs, given those that it has."""
        return [name for name, column in cls._schema.items() if column.required]

    def _check(self) -> None:
        for name in self._required(self._columns):
            if name not in self._columns:
                raise FormatError(f"the column `{self._prefix}{name}` is absent")
        count = next(iter(self._columns.values())).size
        for name, values in self._columns.items():
            column = self._schema[name]
            length = count if column.by_item else values.size // column.width
            shape = (length, column.width) if column.width > 1 else (length,)
            if values.shape != shape:
                raise FormatError(f"`{name}` has the shape {values.shape}, not {shape}")

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __getitem__(self, name: str) -> Array:
        if isinstance(name, np.ndarray | list | slice):
            raise TypeError("a table takes a column's name: choose rows as in table.x[chosen]")
        if name not in self._columns:
            raise AbsentError(f"these {type(self).__name__} have no column {name!r:.60}")
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def keys(self) -> KeysView[str]:
        return self._columns.keys()

    def __repr__(self) -> str:
        return f"<{len(self)} {type(self).__name__}>"

    def _known_conditions(self) -> Conditions:
        if self._conditions is None:
            raise AbsentError(
                f"these {type(self).__name__} came without conditions: "
                "pass `conditions` to tpcd.read or tpcd.Frame, or --config or --set to the command"
            )
        return self._conditions

    def _under(self, conditions: Conditions | None) -> Self:
        table = copy.copy(self)
        table._conditions = conditions or self._conditions
        return table

    def _by_item(self) -> dict[str, Array]:
        return {name: v for name, v in self._columns.items() if self._schema[name].by_item}

    @classmethod
    def _of(cls, columns: dict[str, Array]) -> Self:
        table = cls.__new__(cls)
        table._columns = columns
        table._check()
        return table

    @classmethod
    def _empty(cls) -> Self:
        required = {name: c for name, c in cls._schema.items() if c.required}
        return cls._of({name: column.zeros(0) for name, column in required.items()})

    @classmethod
    def _decoded(cls, message: Message) -> Self:
        count = whole_number(cls._count_key, message.get(cls._count_key), 0, MAX_COUNT)
        if count == 0:  # an empty column may have come as nil
            message = {cls._prefix + name: b"" for name in cls._required(message)} | message
        table = cls._of(
            {
                name: viewed(key, message[key], column.dtype, column.width)
                for name, column in cls._schema.items()
                if (key := cls._prefix + name) in message
            }
        )
        if len(table) != count:
            raise FormatError(f"`{cls._count_key}` is {count}, and the columns have {len(table)}")
        return table

    @classmethod
    def _joined(cls, parts: Sequence[Self]) -> Self:
        if any(part.keys() != parts[0].keys() for part in parts):
            raise FormatError("the parts of a message differ in their columns")
        if len(parts) == 1:
            return parts[0]
        return cls._of({name: cls._joined_column(name, parts) for name in parts[0]})

    @classmethod
    def _joined_column(cls, name: str, parts: Sequence[Self]) -> Array:
        return joined([part[name] for part in parts])

    def _share(self, part: int, parts: int) -> dict[str, Array]:
        return {
            name: values[len(values) * part // parts : len(values) * (part + 1) // parts]
            for name, values in self._columns.items()
        }

    def _encoded(self, part: int, parts: int) -> Message:
        share = self._share(part, parts)
        count = len(next(iter(share.values())))
        return {self._count_key: count} | {
            self._prefix + name: bytes_of(values) for name, values in share.items()
        }

    def _bytes(self) -> int:
        return sum(values.nbytes for values in self._columns.values())
