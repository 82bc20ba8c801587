"""Seeds: small frames of a detector with two sectors, and their results."""

import subprocess
import sys
from pathlib import Path

import msgpack

folder, tpcd = Path(sys.argv[1]), sys.argv[2]


def digits(frame, sector, **keys):
    header = {"type": "digits", "version": 1, "run": 1, "frame": frame, "bins": 20}
    return msgpack.packb({**header, "sector": sector, "data": b"\5\0\0\0\1\4\0\2", **keys})


whole = digits(0, 0, first_orbit=1, start_ns=2) + digits(0, 1, time0=1.5, note=[{"a": [1]}])
chamber = ["sectors_per_side=1", "regions=8 90 1 0.5", "pads=8x8"]
reco = [tpcd, "reco", "-", "-o", "-", "-q", "--backend=cpu"]
seeds = {
    "whole": whole,
    "repeated": whole + digits(1, 0) + whole,
    "parts": b"".join(digits(0, i % 2, part=i // 2, parts=2) for i in range(4)),
    "one-sector": b"".join(digits(frame, 0, encoding="o2-zs") for frame in range(9)),
    "dropped": digits(3, 0, type="dropped", reason="none"),
    "results": subprocess.check_output(
        [*reco, *(f"--set=detector.{key}" for key in chamber)], input=whole
    ),
    "packed": subprocess.check_output(
        [*reco, *(f"--set=detector.{key}" for key in chamber), "--set=output.messages=packed"],
        input=whole,
    ),
}
for name, data in seeds.items():
    (folder / name).write_bytes(data)
