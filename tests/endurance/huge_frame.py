"""Sends a frame of over 4 GiB, in parts, to a node and through `reco`. Real digits come last,
behind filler that lies outside the frame, so the result must be that of the real digits alone.
The host needs 16 GiB of memory for the default budget to allow it."""

import subprocess

import numpy as np
from rig import conclude, open_rig, resident_mib

from harness import receive_bytes
from messages import DIGIT, SECTORS, pack, unpack

FILLER_PARTS, FILLER_DIGITS = 8, 15 << 17


def in_parts(frame):
    filler = np.zeros(FILLER_DIGITS, DIGIT)
    filler["time"] = frame[0]["bins"]
    for part, data in enumerate([filler.tobytes()] * FILLER_PARTS + [None]):
        for m in frame:
            yield {**m, "part": part, "parts": FILLER_PARTS + 1, "data": data or m["data"]}


with open_rig() as rig:
    frame = unpack(rig.tpcd("sim", "--rate", 0, "--dndeta", 25, "--bins", 560, "-o", "-").stdout)
    expected = rig.tpcd.reco(frame).stdout

    node = rig.start_node("--set=node.frame_timeout=100", "--set=node.status_interval=0")
    subscriber = node.subscribe()
    node.sender.sndhwm = 2
    node.send(in_parts(frame))
    live = pack(receive_bytes(subscriber, 2))
    stats, peak = node.stats(), resident_mib(node.process, "VmHWM")
    node.stop()

    command = rig.tpcd.command("reco", "-", "-o", rig.folder / "out.tpc", "--backend=cpu", "-q")
    reco = rig.spawn(command, stdin=subprocess.PIPE)
    with reco.stdin:
        for message in in_parts(frame):
            reco.stdin.write(pack([message]))
    filler = SECTORS * FILLER_PARTS * FILLER_DIGITS
    conclude(
        {
            f"the node took {stats['bytes_received'] / 2**30:.2f} GiB, in {peak / 1024:.2f} GiB": (
                stats["bytes_received"] > 2**32
            ),
            f"it counted {filler} digits outside": stats["counters"]["digits_out_of_range"]
            == filler,
            "its result is that of the real digits": live == expected,
            "so is reco's": reco.wait() == 0 and (rig.folder / "out.tpc").read_bytes() == expected,
        }
    )
