"""Seeds: a receipt with two verdicts."""

import sys
from pathlib import Path

import msgpack

counts = {"version": 1, "archiver": 7, "sequence": 300, "count": 2}
columns = {"runs": bytes(8), "frames": bytes(16), "verdicts": b"\0\3"}
(Path(sys.argv[1]) / "receipt").write_bytes(msgpack.packb({"type": "receipt", **counts, **columns}))
