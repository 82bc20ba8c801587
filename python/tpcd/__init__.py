"""tpcd's data as numpy columns: files, live nodes, simulation, reconstruction, Parquet and ROOT.

docs/python.md is the manual. Units are cm, GeV/c, kG, radians, time bins and ADC counts.
"""

from . import calibration
from ._conditions import Conditions
from ._core import FACTS as _FACTS
from ._digits import CHARGE_UNIT, DIGIT, NO_LABEL, WIDE_DIGIT, Digits
from ._errors import AbsentError, DeliveryError, Error, FormatError
from ._event_files import read_events
from ._events import Deposits, Particles
from ._export import export
from ._files import messages, read, write
from ._frame import Frame
from ._helix import State
from ._library import Reconstructor, reconstruct, stitch
from ._matching import match
from ._node import Subscription, stats, subscribe
from ._packed import Packed
from ._rows import columns
from ._send import send
from ._simulate import simulate
from ._tables import Clusters, Collisions, Kinks, Triggers, TrueCollisions, TrueParticles, V0s
from ._tracks import NO_TRACK, Tracks

__version__ = _FACTS["version"]

__all__ = [
    "CHARGE_UNIT",
    "DIGIT",
    "NO_LABEL",
    "WIDE_DIGIT",
    "NO_TRACK",
    "AbsentError",
    "Clusters",
    "Collisions",
    "Conditions",
    "DeliveryError",
    "Deposits",
    "Digits",
    "Error",
    "FormatError",
    "Frame",
    "Kinks",
    "Packed",
    "Particles",
    "Reconstructor",
    "State",
    "Subscription",
    "Tracks",
    "Triggers",
    "TrueCollisions",
    "TrueParticles",
    "V0s",
    "calibration",
    "columns",
    "export",
    "match",
    "messages",
    "read",
    "read_events",
    "reconstruct",
    "send",
    "simulate",
    "stats",
    "stitch",
    "subscribe",
    "write",
]
