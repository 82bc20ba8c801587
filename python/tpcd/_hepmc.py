"""Reads the final particles of HepMC events in one pass, so that a generator may pipe them in."""

import io
import itertools
import warnings
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from ._errors import FormatError
from ._event_tables import NO_TABLE
from ._events import CM_PER_MM, GEV_PER_MEV, Particles
from ._export import imported

FINAL_STATE = 1  # HepMC's status
HEADER_BYTES = 256
MARK = b"HepMC::"  # begins the lines that name the format
END = b"-END_EVENT_LISTING"
UNITS = [[b"U", energy, length] for energy in (b"GEV", b"MEV") for length in (b"MM", b"CM")]


def _final_state(event: Any, units: Any) -> Particles:
    # Not by set_units, which leaves out the event's own position, where most vertices lie.
    gev = GEV_PER_MEV if event.momentum_unit == units.MEV else 1
    cm = CM_PER_MM if event.length_unit == units.MM else 1
    every = event.numpy.particles
    final = every.status == FINAL_STATE
    vertex = event.vertices[0].position if len(event.vertices) else event.event_pos()
    births = [p.production_vertex for p in itertools.compress(event.particles, final)]
    places = [vertex if birth is None else birth.position for birth in births]
    x, y, z = np.reshape([(place.x, place.y, place.z) for place in places], (-1, 3)).T * cm
    at = (vertex.x * cm, vertex.y * cm, vertex.z * cm)
    momenta = {name: getattr(every, name)[final] * gev for name in ("px", "py", "pz")}
    return Particles(pdg=every.pid[final], **momenta, x=x, y=y, z=z, vertex=at if any(at) else None)


def _sections(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The header's lines, and then each event's."""
    section: list[bytes] = []
    for line in lines:
        if line.startswith(b"E "):
            yield section
            section = []
        # HepMC would take "GeV mm" for unknown units, and go on in GeV and cm.
        section.append(line.upper() if line.startswith(b"U ") else line)
    yield section


def _is_empty(header: bytes, first_line: bytes) -> bool:
    """The line counts vertices and particles in version 3, and only vertices in version 2."""
    words = first_line.split()
    return words[2:4] == [b"0", b"0"] if b"Asciiv3" in header else words[8:9] == [b"0"]


def hepmc_events(file: IO[bytes]) -> Iterator[Particles]:
    """Each event is parsed alone, since pyhepmc takes a damaged or empty one for the file's end."""
    if MARK not in (start := file.read(HEADER_BYTES)):
        raise FormatError(f"it is no HepMC text, and {NO_TABLE}")
    pyhepmc = imported("pyhepmc", "hepmc")
    sections = _sections(itertools.chain(io.BytesIO(start + file.readline()), file))
    header = b"".join(line for line in next(sections) if MARK in line)
    ended = True
    for number, lines in enumerate(sections):
        ended = any(END in line for line in lines)
        if any(line.startswith(b"U ") and line.split() not in UNITS for line in lines):
            raise FormatError(f"event {number} has units other than GEV or MEV, and MM or CM")
        if _is_empty(header, lines[0]):
            yield Particles._empty()
            continue
        with pyhepmc.open(io.BytesIO(b"".join([header, *lines]))) as reader:
            if (event := reader.read()) is None:
                raise FormatError(f"event {number} is damaged or cut short")
        yield _final_state(event, pyhepmc.Units)
    if not ended:  # HepMC does not notice every cut
        warnings.warn("the HepMC listing has no end line: its last event may be cut", stacklevel=1)
