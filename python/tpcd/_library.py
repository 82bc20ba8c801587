"""Reconstruction in this process, by libtpcd."""

import ctypes
import itertools
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _binding, _wire
from ._arrays import Array, converted, whole_number
from ._assembly import Assembler
from ._conditions import Conditions
from ._digits import PLAIN, WIDE, Digits
from ._encoding import checked, each, table_messages
from ._errors import Error, FormatError
from ._files import PathName
from ._frame import Frame, _optional_u64
from ._tables import Clusters

Settings = Mapping[str, bool | int | float | PathName]

MAX_INT = 2**31 - 1
DROPPED = 2**32 - 1  # in place of a position
LOSS_COUNTERS = ("digits_out_of_range", "digits_repeated", "clusters_invalid")


def c_text(text: PathName) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise Error(f"{text!r} has a NUL character")
    return encoded


def c_settings(settings: Settings | None) -> "ctypes.Array[ctypes.c_char_p]":
    texts = [c_text(f"{key}={value}") for key, value in (settings or {}).items()]
    return (ctypes.c_char_p * (len(texts) + 1))(*texts)


def written_frame(write: Callable[[Any, None], None]) -> Frame:
    """A copy, since the library uses its memory again for the next frame."""
    written = bytearray()
    failures: list[BaseException] = []

    def take(_: int | None, data: int, size: int) -> bool:
        try:
            written.extend(memoryview((ctypes.c_char * size).from_address(data)))
        except BaseException as failure:  # none can pass through C
            failures.append(failure)
        return not failures

    try:
        write(_binding.Take(take), None)
    except Error as error:
        raise (failures or [error])[0] from None
    assembler = Assembler(("tracks",), 1, True, None)
    for _, message in _wire.split(memoryview(written).toreadonly()):
        assembler.add(message)
    (frame,) = assembler.closed(end=True)
    return frame


def _warn(texts: list[bytes], stacklevel: int) -> None:
    for text in texts:
        warnings.warn(text.decode(errors="replace"), stacklevel=stacklevel + 1)


def _warn_of_losses(result: Frame, counters: dict[str, int]) -> None:
    if losses := [f"{name} {counters[name]}" for name in LOSS_COUNTERS if counters[name]]:
        where = f"run {result.run} frame {result.number}"
        warnings.warn(f"{where}: input was dropped: {', '.join(losses)}", stacklevel=4)


class Reconstructor:
    """One configuration and its threads, kept from frame to frame.

    `config` names an INI file, `settings` overrides its keys, and 0 `threads` is one for each CPU.
    `backend` is "cpu", "cuda", or "auto" for a GPU that passes a self-test and else the CPU.
    A call releases the GIL; calls to one instance take turns.
    """

    _handle: int | None = None

    def __init__(
        self,
        config: PathName | None = None,
        settings: Settings | None = None,
        *,
        threads: int = 0,
        backend: str = "cpu",
    ) -> None:
        self.counters: dict[str, int] = {}  # of the last frame
        self._library = _binding.library()
        self._lock = threading.Lock()
        self._process = os.getpid()
        error = ctypes.create_string_buffer(_binding.ERROR_BYTES)
        self._handle = self._library.tpcd_reco_create_on(
            c_text(backend),
            None if config is None else c_text(config),
            c_settings(settings),
            whole_number("threads", threads, 0, MAX_INT),
            error,
            len(error),
        )
        if self._handle is None:
            raise Error(error.value.decode(errors="replace").removeprefix("--set: "))
        self.uses_gpu: bool = self._library.tpcd_reco_uses_gpu(self._handle)
        _warn(self._texts("warning"), stacklevel=2)

    def close(self) -> None:
        """Frees its threads and memory. Its results stay valid."""
        if self._handle is not None and self._process == os.getpid():
            with self._lock:
                handle, self._handle = self._handle, None
                self._library.tpcd_reco_destroy(handle)

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def conditions(self) -> Conditions:
        """Those that its results state."""
        nothing = Frame(bins=1, clusters=Clusters._empty())
        conditions = self._process_frame(nothing, None)[0].conditions
        assert conditions is not None
        return conditions

    def reconstruct(self, frame: Frame | Digits) -> Frame:
        """The clusters, tracks and collisions of a frame's digits, or else of its clusters."""
        given = Frame(digits=frame) if isinstance(frame, Digits) else checked(frame)
        result, self.counters = self._process_frame(given, None)
        return result

    def refit(self, frame: Frame, lists: Iterable[ArrayLike]) -> Frame:
        """Fits lists of positions in `frame.clusters`, each one leg in any order.

        The result has the clusters in order. Its `tracks.given_list` says which list gave each
        track; a failed fit gives none.
        """
        legs = [converted("lists", leg, np.uint32) for leg in lists]
        if any(leg.ndim != 1 for leg in legs):
            raise FormatError("`lists` must hold a list of clusters for each track")
        places = self._places_in_result(frame.clusters)
        if (places == DROPPED).any():
            raise FormatError("some clusters lie outside the detector, so positions do not hold")
        for number, leg in enumerate(legs):
            if (leg >= len(places)).any():
                raise FormatError(f"list {number} names cluster {leg.max()}, of only {len(places)}")
        result, self.counters = self._process_frame(frame, [places[leg] for leg in legs])
        return result

    def _files(self) -> list[bytes]:
        """The paths of those that the configuration names."""
        with self._turn():
            return self._texts("file")

    def _texts(self, name: str) -> list[bytes]:
        """All that a function gives by position."""
        text_at = partial(getattr(self._library, f"tpcd_reco_{name}"), self._handle)
        return list(itertools.takewhile(bool, map(text_at, itertools.count())))

    def _call(self, name: str, *arguments: Any) -> None:
        if not getattr(self._library, f"tpcd_reco_{name}")(self._handle, *arguments):
            raise Error(self._library.tpcd_reco_error(self._handle).decode(errors="replace"))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._process != os.getpid():
            raise Error("a Reconstructor's threads do not survive a fork: make one in the child")
        with self._lock:
            if self._handle is None:
                raise Error("the Reconstructor is closed")
            yield

    def _places_in_result(self, clusters: Clusters) -> Array:
        """The library puts given clusters in order, and takes positions in that order."""
        columns = [np.require(clusters[name], requirements=("C", "A")) for name in clusters]
        names = (ctypes.c_char_p * (len(columns) + 1))(*(name.encode() for name in clusters))
        pointers = (ctypes.c_void_p * len(columns))(*(values.ctypes.data for values in columns))
        places = np.empty(len(clusters), np.uint32)
        with self._turn():
            self._call("place_clusters", len(places), names, pointers, places.ctypes.data)
        return places

    def _process_frame(
        self, frame: Frame, legs: list[Array] | None
    ) -> tuple[Frame, dict[str, int]]:
        with self._turn():
            with self._begun(frame, as_clusters=legs is not None):
                if legs is None:
                    self._call("run")
                else:
                    first = np.cumsum([0, *map(len, legs)], dtype=np.uint32)
                    cluster = np.concatenate([np.zeros(0, np.uint32), *legs])
                    self._call("refit", len(legs), first.ctypes.data, cluster.ctypes.data)
            result, counters = self._result(legs is not None), self._counters()
            _warn(self._texts("frame_warning"), stacklevel=3)
        result.start_ns = frame.start_ns
        _warn_of_losses(result, counters)
        return result, counters

    def _stitch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in itertools.chain(frames, [None]):
            with self._turn():
                if frame is None:
                    self._call("flush")
                else:
                    with self._begun(frame, as_clusters=False):
                        if (start_ns := _optional_u64("start_ns", frame.start_ns)) is not None:
                            self._call("set_start_ns", start_ns)
                        self._call("push")
                    _warn(self._texts("frame_warning"), stacklevel=3)
            while self._library.tpcd_reco_due(self._handle):
                with self._turn():
                    self._call("pull", None, None)
                    result, counters = self._result(False), self._counters()
                _warn_of_losses(result, counters)
                yield result

    @contextmanager
    def _begun(self, frame: Frame, as_clusters: bool) -> Iterator[None]:
        """Keeps alive what the library borrows."""
        self._call("begin", frame.run, frame.number, frame.bins)
        borrowed = []
        if not as_clusters and ("digits" in frame or "clusters" not in frame):
            self._add_digits(frame)
        else:
            borrowed = [_wire.encode(m) for m in table_messages(frame, "clusters")]
        for message in borrowed:
            self._call("add_message", message, len(message))
        yield

    def _add_digits(self, frame: Frame) -> None:
        if frame.time0 is not None:
            self._call("set_trigger", frame.time0)
        if frame.distortion_scale is not None:
            self._call("set_distortion_scale", frame.distortion_scale)
        if frame.first_orbit is not None:
            self._call("set_first_orbit", frame.first_orbit)
        for piece in frame.digits._pieces:
            add = {PLAIN: "add_digits", WIDE: "add_wide_digits"}.get(piece.encoding, "add_pages")
            data = piece.data
            self._call(add, piece.sector, piece.part, piece.parts, data.ctypes.data, len(data))

    def _result(self, refitted: bool) -> Frame:
        frame = written_frame(partial(self._call, "write"))
        if refitted:
            view = _binding.ColumnView()
            self._call("get_column", b"tracks", b"given_list", ctypes.byref(view))
            lists = ctypes.string_at(view.values, view.bytes)
            frame.tracks._columns["given_list"] = np.frombuffer(lists, np.uint32)
        return frame

    def _counters(self) -> dict[str, int]:
        counters, value = {}, ctypes.c_uint64()
        names = map(self._library.tpcd_reco_counter_name, itertools.count())
        for name in itertools.takewhile(bool, names):
            self._call("get_counter", name, ctypes.byref(value))
            counters[name.decode()] = value.value
        return counters


def reconstruct(
    digits: Frame | Digits,
    config: PathName | None = None,
    settings: Settings | None = None,
    *,
    threads: int = 0,
    backend: str = "cpu",
) -> Frame:
    """Reconstructs one frame. For many, a Reconstructor saves the start-up."""
    with Reconstructor(config, settings, threads=threads, backend=backend) as reconstructor:
        return reconstructor.reconstruct(digits)


def stitch(
    frames: Frame | Iterable[Frame],
    config: PathName | None = None,
    settings: Settings | None = None,
    *,
    threads: int = 0,
    backend: str = "cpu",
) -> Iterator[Frame]:
    """Reconstructs successive frames as one stream, so that no track is cut at a border.

    Each result comes once the frames after it have been taken, in the order of their numbers.
    """
    stitching = {**(settings or {}), "frames.stitch": True}
    with Reconstructor(config, stitching, threads=threads, backend=backend) as reconstructor:
        yield from reconstructor._stitch(each(frames))
