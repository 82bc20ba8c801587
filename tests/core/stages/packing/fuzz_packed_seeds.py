"""Seeds: the model and the first blocks of each stored file."""

import struct
import sys
from pathlib import Path

import msgpack

for path in (Path(__file__).parents[3] / "data").glob("packed-*.tpc"):
    message, at = msgpack.unpackb(path.read_bytes()), 0
    seed = struct.pack("<I", len(message["model"])) + message["model"]
    for _, clusters, size, _ in struct.iter_unpack("<4I", message["blocks"][: 4 * 16]):
        seed += struct.pack("<II", clusters, size) + message["data"][at : at + size]
        at += size
    (Path(sys.argv[1]) / path.stem).write_bytes(seed)
