"""A frame's packed clusters. libtpcd checks and unpacks them."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from . import _binding, _schema, _wire
from ._conditions import MAX_SECTORS
from ._errors import FormatError
from ._tables import Clusters
from ._wire import Message

COLUMNS = ("model", "blocks", "data")


class _Part:
    """One message. Its checksums are tested at once, and it is unpacked only on demand."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self._library = _binding.library()
        with self._opened():
            pass

    def __reduce__(self) -> tuple[type[Self], tuple[Message]]:
        return type(self), (_wire.detached(self.message),)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        """Notes the damage afterwards, since unpacking may find more than the checksums."""
        library, encoded = self._library, _wire.encode(self.message)
        error = ctypes.create_string_buffer(_binding.ERROR_BYTES)
        handle = library.tpcd_unpacker_create(encoded, len(encoded), 0, error, len(error))
        if handle is None:
            raise FormatError(error.value.decode(errors="replace"))
        try:
            yield handle
            sectors = range(MAX_SECTORS)
            self.missing = [s for s in sectors if library.tpcd_unpacker_is_missing(handle, s)]
            self.damaged_blocks: int = library.tpcd_unpacker_damaged_blocks(handle)
            self.lost_clusters: int = library.tpcd_unpacker_lost_clusters(handle)
        finally:
            library.tpcd_unpacker_destroy(handle)

    def unpack(self) -> Clusters:
        library, view, columns = self._library, _binding.ColumnView(), {}
        with self._opened() as handle:
            for name, column in _schema.CLUSTERS.items():
                if not library.tpcd_unpacker_get_column(handle, name.encode(), ctypes.byref(view)):
                    raise FormatError(library.tpcd_unpacker_error(handle).decode(errors="replace"))
                values = ctypes.string_at(view.values, view.bytes)
                columns[name] = np.frombuffer(values, column.dtype)
        return Clusters._of(columns)


class Packed:
    """The `packed` messages of a frame. `Frame.clusters` unpacks them."""

    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = parts
        first = parts[0].message
        self.precision: str = first["precision"]
        self.loopers_dropped: int = first.get("loopers_dropped", 0)  # clusters

    @classmethod
    def _decoded(cls, message: Message) -> Self:
        return cls([_Part(message)])

    @classmethod
    def _joined(cls, shares: Sequence[Self]) -> Self:
        return cls([part for share in shares for part in share._parts])

    def __len__(self) -> int:
        """The clusters that were packed, with those of damaged blocks."""
        return sum(part.message["count"] for part in self._parts)

    def __repr__(self) -> str:
        return f"<{len(self)} clusters packed in {self.nbytes} bytes, {self.precision}>"

    @property
    def nbytes(self) -> int:
        return sum(len(part.message[name]) for part in self._parts for name in COLUMNS)

    @property
    def damaged_blocks(self) -> int:
        return sum(part.damaged_blocks for part in self._parts)

    @property
    def lost_clusters(self) -> int:
        """Those of the damaged blocks."""
        return sum(part.lost_clusters for part in self._parts)

    @property
    def keeps_positions(self) -> bool:
        """Whether the lists of the frame's tracks lead to these clusters."""
        return self.precision == "exact" and not self.loopers_dropped and not self.damaged_blocks

    def _missing(self) -> set[int]:
        return {sector for part in self._parts for sector in part.missing}

    def _unpack(self) -> Clusters:
        return Clusters._joined([part.unpack() for part in self._parts])
