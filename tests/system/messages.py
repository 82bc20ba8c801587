"""The message format, written apart from the C code that it checks."""

import io

import msgpack
import numpy as np

SECTORS = 36
DIGIT = np.dtype([("time", "<u4"), ("row", "u1"), ("pad", "u1"), ("charge", "<u2")])
CLUSTER_COLUMNS = {
    "sector": "u1",
    "row": "u1",
    **dict.fromkeys(["pad", "time", "qmax", "qtot", "sigma_pad", "sigma_time"], "<f4"),
    "flags": "u1",
}
TRACK_COLUMNS = {
    **dict.fromkeys(["alpha", "x", "y", "z", "snp", "tgl", "qpt", "cov", "time0"], "<f4"),
    "time0_source": "u1",
    "sides": "u1",
    "chi2": "<f4",
    "ndf": "<i2",
    "dedx": "<f4",
    "first_cluster": "<u4",
    "cluster": "<u4",
    "sigma_time0": "<f4",
    "collision": "<i4",
    "legs": "u1",
    "species": "<i4",
    **dict.fromkeys(["sigma_dedx", "dedx_qmax", "dedx_chambers", "dedx_qmax_chambers"], "<f4"),
    **{f"outer_{name}": "<f4" for name in ["alpha", "x", "y", "z", "snp", "tgl", "qpt", "cov"]},
    "leg": "u1",
    **dict.fromkeys(["first_rejected", "rejected", "first_attached", "attached"], "<u4"),
    "best_track": "<u4",
    **{f"collision_{s}{name}": "<f4" for s in ["", "sigma_"] for name in ["time", "x", "y", "z"]},
    "collision_tracks": "<u4",
}
# Those that `tpcd tail` prints.
LISTED_COLUMNS = {
    name
    for name in TRACK_COLUMNS.keys() - {"leg", "rejected", "attached", "best_track"}
    if not name.startswith(("first_", "collision_"))
}


def pack(messages):
    return b"".join(m if isinstance(m, bytes) else msgpack.packb(m) for m in messages)


def unpack(data):
    return [msgpack.unpackb(message) for message in split(data)]


def split(data):
    """Each message's own bytes. Fails on anything left over."""
    unpacker = msgpack.Unpacker(io.BytesIO(data), max_buffer_size=1 << 30)
    pieces = []
    while (start := unpacker.tell()) < len(data):
        unpacker.skip()
        pieces.append(data[start : unpacker.tell()])
    return pieces


def of_type(messages, kind):
    return [m for m in messages if m["type"] == kind]


def column(message, name):
    types = CLUSTER_COLUMNS if message["type"] == "clusters" else TRACK_COLUMNS
    return np.frombuffer(message[name], types[name])


def without(message, *keys):
    return {key: value for key, value in message.items() if key not in keys}


def but_checksum(results):
    """Their bytes without the one value that differs wherever the configuration does."""
    return results.replace(unpack(results)[0]["conditions"]["config_checksum"].encode(), b"")


def digits(sector, frame=0, cells=(), **keys):
    """`cells` are (time, row, pad, charge in 1/16 count)."""
    header = {"type": "digits", "version": 1, "run": 1, "frame": frame, "bins": 100}
    return {**header, "sector": sector, "data": np.array(list(cells), DIGIT).tobytes(), **keys}


def empty_frame(frame=0, **keys):
    return [digits(sector, frame, **keys) for sector in range(SECTORS)]


def renumbered(messages, frame):
    return [{**m, "frame": frame} for m in messages]


def in_parts(message, parts, rng):
    """A sector's digits, shuffled and cut at random places."""
    records = rng.permutation(np.frombuffer(message["data"], "<u8"))
    cuts = np.sort(rng.integers(0, len(records) + 1, parts - 1))
    return [
        {**message, "part": part, "parts": parts, "data": piece.tobytes()}
        for part, piece in enumerate(np.split(records, cuts))
    ]


def shuffled(messages, rng):
    return [messages[i] for i in rng.permutation(len(messages))]


def bulky_frame(frame, size):
    """An empty frame that takes `size` bytes, in a key that readers ignore."""
    return empty_frame(frame, padding=bytes(size // SECTORS))
