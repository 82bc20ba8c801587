"""Seeds: a reply with each kind of value that the stats have."""

import sys
from pathlib import Path

import msgpack

reply = {
    "backend": "cpu",
    "frames_done": 3,
    "input_paused": True,
    "collision_rate_hz": None,
    "alarms": {"stalled": "for 3 \u00b5s\n"},
    "latency_seconds": {"p50": 0.5, "p99": -1},
    "sector_occupancy": [0.0, 1e-3, 2e-3],
}
(Path(sys.argv[1]) / "reply").write_bytes(msgpack.packb(reply))
