"""libtpcd's functions, as lib/tpcd.h declares them."""

import ctypes as c
import functools
import os
from pathlib import Path
from typing import Any

from ._errors import Error


class ColumnView(c.Structure):
    _fields_ = (
        ("values", c.c_void_p),
        ("count", c.c_size_t),
        ("width", c.c_size_t),
        ("bytes", c.c_size_t),
        ("type", c.c_int),
    )


ERROR_BYTES = 512
Take = c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_void_p, c.c_size_t)

_pointer, _text, _u32, _size = c.c_void_p, c.c_char_p, c.c_uint32, c.c_size_t
# What each returns, and then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "create_on": (_pointer, _text, _text, _pointer, c.c_int, _pointer, _size),
    "uses_gpu": (c.c_bool, _pointer),
    "destroy": (None, _pointer),
    "error": (_text, _pointer),
    "warning": (_text, _pointer, _size),
    "frame_warning": (_text, _pointer, _size),
    "file": (_text, _pointer, _size),
    "begin": (c.c_bool, _pointer, _u32, c.c_uint64, _u32),
    "add_digits": (c.c_bool, _pointer, _u32, _u32, _u32, _pointer, _size),
    "add_wide_digits": (c.c_bool, _pointer, _u32, _u32, _u32, _pointer, _size),
    "add_pages": (c.c_bool, _pointer, _u32, _u32, _u32, _pointer, _size),
    "add_message": (c.c_bool, _pointer, _text, _size),
    "set_distortion_scale": (c.c_bool, _pointer, c.c_float),
    "set_trigger": (c.c_bool, _pointer, c.c_float),
    "set_first_orbit": (c.c_bool, _pointer, c.c_uint64),
    "set_start_ns": (c.c_bool, _pointer, c.c_uint64),
    "run": (c.c_bool, _pointer),
    "refit": (c.c_bool, _pointer, _size, _pointer, _pointer),
    "place_clusters": (c.c_bool, _pointer, _size, _pointer, _pointer, _pointer),
    "push": (c.c_bool, _pointer),
    "flush": (c.c_bool, _pointer),
    "due": (_size, _pointer),
    "pull": (c.c_bool, _pointer, _pointer, _pointer),
    "get_column": (c.c_bool, _pointer, _text, _text, _pointer),
    "get_counter": (c.c_bool, _pointer, _text, _pointer),
    "counter_name": (_text, _size),
    "write": (c.c_bool, _pointer, Take, _pointer),
}
_UNPACKER: dict[str, tuple[Any, ...]] = {
    "create": (_pointer, _text, _size, c.c_int, _pointer, _size),
    "destroy": (None, _pointer),
    "error": (_text, _pointer),
    "get_column": (c.c_bool, _pointer, _text, _pointer),
    "is_missing": (c.c_bool, _pointer, _u32),
    "damaged_blocks": (_u32, _pointer),
    "lost_clusters": (_u32, _pointer),
}
_SIMULATOR: dict[str, tuple[Any, ...]] = {
    "create": (_pointer, _text, _pointer, c.c_uint64, _pointer, _pointer, c.c_int, _pointer, _size),
    "destroy": (None, _pointer),
    "error": (_text, _pointer),
    "warning": (_text, _pointer, _size),
    "wants_event": (c.c_bool, _pointer),
    "add_particles": (c.c_bool, _pointer, _pointer, _pointer, _size, _pointer),
    "add_deposits": (c.c_bool, _pointer, _pointer, _pointer, _size, _pointer),
    "has_signal_left": (c.c_bool, _pointer),
    "write": (c.c_bool, _pointer, Take, _pointer),
}
_MATCH: dict[str, tuple[Any, ...]] = {
    "tracks": (c.c_bool, _size, _pointer, _pointer, _u32, _size, _pointer, _pointer, _size),
    "particles": (None, _size, _pointer, _pointer, _size, _pointer, _pointer),
}
_FUNCTIONS = {f"tpcd_reco_{name}": types for name, types in _SIGNATURES.items()}
_FUNCTIONS |= {f"tpcd_unpacker_{name}": types for name, types in _UNPACKER.items()}
_FUNCTIONS |= {f"tpcd_simulator_{name}": types for name, types in _SIMULATOR.items()}
_FUNCTIONS |= {f"tpcd_match_{name}": types for name, types in _MATCH.items()}
_FUNCTIONS["tpcd_keys_read"] = (
    c.c_bool,
    _text,
    c.c_bool,
    Take,
    _pointer,
    _pointer,
    _pointer,
    _size,
)


@functools.cache
def library() -> c.CDLL:
    """The one that came with the package, unless TPCD_LIBRARY names another."""
    path = os.environ.get("TPCD_LIBRARY") or str(Path(__file__).with_name("libtpcd.so"))
    try:
        loaded = c.CDLL(path)
    except OSError as cause:
        raise Error(f"cannot load libtpcd: {cause}") from None
    for name, (returns, *parameters) in _FUNCTIONS.items():
        if (function := getattr(loaded, name, None)) is None:
            raise Error(f"{path} is older than this package: it lacks {name}")
        function.restype, function.argtypes = returns, parameters
    return loaded
