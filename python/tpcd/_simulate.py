"""Digits and truth for a user's own events, by libtpcd's simulator."""

import ctypes
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from . import _binding
from ._arrays import whole_number
from ._errors import Error, FormatError
from ._event_files import read_events
from ._events import Deposits, Particles
from ._files import PathName
from ._frame import MAX_U64, Frame
from ._library import MAX_INT, Settings, c_settings, c_text, written_frame

Events = PathName | Particles | Deposits | Iterable[Particles | Deposits]
LEFT_OUT = {
    "particles": "particles of kinds that the simulator does not follow, or from outside the TPC,",
    "deposits": "deposits outside the gas",
}


class _Simulator:
    def __init__(
        self,
        config: PathName | None,
        settings: Settings | None,
        seed: int,
        options: Mapping[str, float],
        threads: int,
    ) -> None:
        self._library = _binding.library()
        self._process = os.getpid()
        self._left_out = dict.fromkeys(LEFT_OUT, 0)
        error = ctypes.create_string_buffer(_binding.ERROR_BYTES)
        self._handle = self._library.tpcd_simulator_create(
            None if config is None else c_text(config),
            c_settings(settings),
            whole_number("seed", seed, 0, MAX_U64),
            (ctypes.c_char_p * (len(options) + 1))(*map(c_text, options)),
            (ctypes.c_double * len(options))(*map(float, options.values())),
            whole_number("threads", threads, 0, MAX_INT),
            error,
            len(error),
        )
        if self._handle is None:
            raise Error(error.value.decode(errors="replace").removeprefix("--set: "))

    def close(self) -> None:
        if self._process == os.getpid():
            self._ask("destroy")

    def _ask(self, name: str, *arguments: Any) -> Any:
        if self._process != os.getpid():
            raise Error("a simulation's threads do not survive a fork: start it in the child")
        return getattr(self._library, f"tpcd_simulator_{name}")(self._handle, *arguments)

    def _call(self, name: str, *arguments: Any) -> None:
        if not self._ask(name, *arguments):
            raise Error(self._ask("error").decode(errors="replace"))

    def _add(self, number: int, event: Particles | Deposits) -> None:
        if not isinstance(event, Particles | Deposits):
            raise TypeError(
                f"event {number} is a {type(event).__name__}, not Particles or Deposits"
            )
        kind = "deposits" if isinstance(event, Deposits) else "particles"
        (vertex, records), left_out = event._for_library(), ctypes.c_size_t()
        at = None if vertex is None else vertex.ctypes.data
        try:
            self._call(f"add_{kind}", at, records.ctypes.data, len(records), ctypes.byref(left_out))
        except Error as cause:
            raise FormatError(f"event {number}: {cause}") from None
        self._left_out[kind] += left_out.value

    def frames(self, events: Iterable[Particles | Deposits]) -> Iterator[Frame]:
        for text in itertools.takewhile(bool, (self._ask("warning", i) for i in itertools.count())):
            warnings.warn(text.decode(errors="replace"), stacklevel=3)
        write = partial(self._call, "write")
        for number, event in enumerate(events):
            while not self._ask("wants_event"):
                yield written_frame(write)
            self._add(number, event)
        while self._ask("has_signal_left"):
            yield written_frame(write)
        for kind, count in self._left_out.items():
            if count:
                warnings.warn(f"{LEFT_OUT[kind]} were left out: {count}", stacklevel=3)


def simulate(
    events: Events,
    config: PathName | None = None,
    settings: Settings | None = None,
    *,
    seed: int = 1,
    threads: int = 0,
    deposits: bool = False,
    **options: float,
) -> Iterator[Frame]:
    """Frames of digits and truth for events, or for those of a file that `read_events` reads.

    By default each frame has one event, and at a `rate` in Hz they pile up. Frames come until the
    last has drifted out. docs/analysis.md lists the other options.
    """
    if isinstance(events, str | os.PathLike):
        events = read_events(events, deposits=deposits)
    with closing(_Simulator(config, settings, seed, options, threads)) as simulator:
        yield from simulator.frames(
            [events] if isinstance(events, Particles | Deposits) else events
        )
