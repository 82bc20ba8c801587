"""The geometry, field and drift that a result was made with, and what made it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, Floats, bytes_of, converted, viewed, whole_number
from ._core import NUMBERS
from ._errors import FormatError

MAX_SECTORS, MAX_ROWS = NUMBERS["MAX_SECTORS"], NUMBERS["MAX_ROWS"]
ROW_COLUMNS = dict.fromkeys(["row_x", "row_pitch", "pad_width", "pad_length"], "<f4") | {
    "pads": "<u2"
}


class Conditions(Mapping[str, Any]):
    """A result's `conditions`. As a mapping it has every key, also those of later releases."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)
        self.sides = whole_number("sides", values.get("sides"), 1, 2)
        self.sectors_per_side = whole_number(
            "sectors_per_side", values.get("sectors_per_side"), 1, MAX_SECTORS
        )
        self.sectors = self.sides * self.sectors_per_side
        self.rows = whole_number("rows", values.get("rows"), 1, MAX_ROWS)
        self.bz = self._number("bz")
        self.drift_length = self._number("drift_length")
        self.drift_velocity = self._number("drift_velocity")
        self.bin = self._number("bin")
        self.shaping_delay = self._number("shaping_delay")
        self.time_offset = self._number("time_offset", 0)
        self.row_x: NDArray[np.float32] = self._by_row("row_x")
        self.row_pitch: NDArray[np.float32] = self._by_row("row_pitch")
        self.pad_width: NDArray[np.float32] = self._by_row("pad_width")
        self.pads: NDArray[np.uint16] = self._by_row("pads")
        # Older files have none of the next five.
        self.pad_length: NDArray[np.float32] = (
            self._by_row("pad_length") if "pad_length" in values else self.row_pitch
        )
        self.first_sector_angle = self._optional("first_sector_angle", 180 / self.sectors_per_side)
        self.beam_x, self.beam_y = self._optional("beam_x", 0), self._optional("beam_y", 0)
        self.row_shape = self._text("row_shape") or "straight"
        if self.row_shape not in ("straight", "arc"):
            raise FormatError(f"`row_shape` is {self.row_shape!r:.60}, neither straight nor arc")
        self.tpcd_version = self._text("tpcd_version")  # both are None in files of release 0.1
        self.config_checksum = self._text("config_checksum")

    def _text(self, key: str) -> str | None:
        value = self._values.get(key)
        if value is not None and not isinstance(value, str):
            raise FormatError(f"`{key}` of the conditions is {value!r:.60}, not a string")
        return value

    def _number(self, key: str, default: float | None = None) -> float:
        value = self._values.get(key, default)
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise FormatError(f"`{key}` of the conditions is {value!r:.60}, not a number")
        self._values[key] = float(value)
        return float(value)

    def _optional(self, key: str, default: float) -> float:
        return self._number(key) if key in self._values else float(default)

    def _by_row(self, key: str) -> Array:
        value, dtype = self._values.get(key, b""), ROW_COLUMNS[key]
        is_bin = isinstance(value, bytes | memoryview)
        column = viewed(key, value, dtype) if is_bin else converted(key, value, dtype)
        if column.shape != (self.rows,):
            raise FormatError(f"`{key}` has {column.size} values, for {self.rows} rows")
        self._values[key] = column
        return column

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Conditions) and self._packed() == other._packed()

    def __repr__(self) -> str:
        return f"<Conditions: {self.sectors} sectors, {self.rows} rows, {self.bz:g} kG>"

    def _packed(self) -> dict[str, Any]:
        return {key: bytes_of(v) if key in ROW_COLUMNS else v for key, v in self._values.items()}

    def positions(
        self, sector: ArrayLike, row: ArrayLike, pad: ArrayLike, time: ArrayLike, time0: ArrayLike
    ) -> Floats:
        """Global (x, y, z) in the last axis, as read out: no distortion map is applied."""
        sectors, rows = converted("sector", sector, np.uint8), converted("row", row, np.uint8)
        if (sectors >= self.sectors).any() or (rows >= self.rows).any():
            raise FormatError(
                f"a sector or row lies outside the conditions' {self.sectors} sectors "
                f"and {self.rows} rows"
            )
        side = np.where(sectors < self.sectors_per_side, 1.0, -1.0)
        turns = sectors.astype(int) / self.sectors_per_side + self.first_sector_angle / 360
        cos, sin = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
        x = self.row_x[rows].astype(float)
        y = side * (np.asarray(pad, float) - (self.pads[rows] - 1.0) / 2) * self.pad_width[rows]
        if self.row_shape == "arc":
            x, y = x * np.cos(y / x), x * np.sin(y / x)
        drift_us = (np.asarray(time, float) - np.asarray(time0, float)) * self.bin
        drift_us = drift_us - self.shaping_delay - self.time_offset
        z = side * (self.drift_length - drift_us * self.drift_velocity)
        return np.stack(np.broadcast_arrays(x * cos - y * sin, x * sin + y * cos, z), axis=-1)
