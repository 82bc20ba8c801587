"""Checked conversions of what users pass in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import FormatError

Array = NDArray[Any]
Floats = NDArray[np.float64]


def converted(name: str, values: ArrayLike, dtype: DTypeLike) -> Array:
    """The values in another type. One that would wrap round, be cut or not be finite is refused."""
    given = np.asarray(values)
    target: np.dtype[Any] = np.dtype(dtype)
    if given.dtype.kind not in "biuf":
        raise FormatError(f"`{name}` holds {given.dtype} values, not numbers")
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        raise FormatError(f"`{name}` holds a value that is not finite")
    if given.size and given.dtype != target and target.kind != "b":
        limits: Any = np.finfo(target) if target.kind == "f" else np.iinfo(target)
        for value in (given.min().item(), given.max().item()):
            if not float(limits.min) <= value <= float(limits.max):
                raise FormatError(f"`{name}` holds {value}, outside {limits.min} to {limits.max}")
        if target.kind != "f" and given.dtype.kind == "f" and (given % 1).any():
            raise FormatError(f"`{name}` holds a value that is not a whole number")
    return given.astype(target, order="C", copy=False)


def whole_number(name: str, value: object, least: int, greatest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise FormatError(f"`{name}` is {value!r:.60}, not a whole number")
    if not least <= int(value) <= greatest:
        raise FormatError(f"`{name}` is {value}, outside {least} to {greatest}")
    return int(value)


def viewed(name: str, data: object, dtype: DTypeLike, width: int = 1) -> Array:
    """A message's column, without a copy."""
    if not isinstance(data, bytes | memoryview):
        raise FormatError(f"`{name}` is absent, or not a bin")
    item_bytes = np.dtype(dtype).itemsize * width
    if len(data) % item_bytes:
        raise FormatError(f"`{name}` has {len(data)} bytes, not a multiple of {item_bytes}")
    values: Array = np.frombuffer(data, dtype)
    return values.reshape(-1, width) if width > 1 else values


def joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def bytes_of(values: Array) -> memoryview:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
