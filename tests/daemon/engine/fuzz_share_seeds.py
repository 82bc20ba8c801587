"""Seeds: a share's name, and interleaved frames."""

import sys
from pathlib import Path

import msgpack

header = {"type": "digits", "version": 1, "run": 1, "bins": 9, "sector": 0, "data": b""}
frames = b"".join(msgpack.packb({**header, "frame": frame}) for frame in [5, 2, 5, 7, 2, 1])
(Path(sys.argv[1]) / "frames").write_bytes(frames)
(Path(sys.argv[1]) / "name").write_text("3/16")
