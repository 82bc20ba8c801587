"""The second half of the chaos script: senders that keep their frames, flat out, while either of
two nodes is killed. The archive must have every frame once, with the bytes that `reco` gives."""

import re
import signal
import time
from subprocess import DEVNULL

from rig import Rig

from harness import ANY_PORT, wait_for
from messages import SECTORS, pack, split, unpack

FRAMES = 300
SHARES = {"one sender": [0], "two of 24 and 12 sectors": [0, 24], "three of 1, 5 and 30": [0, 1, 6]}


def start_node(rig, **options):
    return rig.start_node("--threads", 1, "--set=node.lossless=true", **options)


def run_once(rig, dice, samples, first_sectors, name):
    """Returns the kills, the senders' statuses, and whether the archive is right."""
    count = len(samples) // SECTORS
    frames = [
        {**m, "frame": n} for n in range(FRAMES) for m in samples[n % count * SECTORS :][:SECTORS]
    ]
    nodes = [start_node(rig) for _ in range(2)]
    archive, log = rig.folder / f"{name}.archive", rig.folder / f"{name}.log"
    tail = ["tail", *(node.output for node in nodes), "-o", archive, "--receipts", ANY_PORT]
    with log.open("w") as errors:
        rig.spawn(rig.tpcd.command(*tail), stdout=DEVNULL, stderr=errors)
    receipts = wait_for(lambda: re.search(r"receipts at (\S+)\n", log.read_text()))[1]
    commands = []
    for first, end in zip(first_sectors, [*first_sectors[1:], SECTORS], strict=True):
        path = rig.folder / f"share-{first}"
        path.write_bytes(pack(m for m in frames if first <= m["sector"] < end))
        commands.append(
            ["replay", path, *(f"--to={n.input}" for n in nodes), "--archiver", receipts]
        )
    senders = [rig.spawn(rig.tpcd.command(*command), stderr=DEVNULL) for command in commands]
    kills = 0
    while any(sender.poll() is None for sender in senders):
        k = dice.randrange(2)
        goal = nodes[k].stats()["frames_done"] + dice.randrange(5, 30)
        while nodes[k].stats()["frames_done"] < goal and senders[0].poll() is None:
            time.sleep(0.005)
        node, kills = nodes[k], kills + (senders[0].poll() is None)
        node.exit_status = -signal.SIGKILL
        node.stop(signal.SIGKILL)
        time.sleep(dice.uniform(0, 0.3))
        nodes[k] = start_node(rig, urls=(node.input, node.output, node.stats_url))
    right = sorted(split(archive.read_bytes())) == sorted(split(rig.tpcd.reco(frames).stdout))
    return kills, [sender.returncode for sender in senders], right


def check_failover(rig: Rig, dice):
    sim = ["sim", "--rate", 0, "--dndeta", 15, "--noise", 0.6, "--bins", 560, "--frames", 3]
    samples, checks = unpack(rig.tpcd(*sim, "-o", "-").stdout), {}
    for name, first_sectors in SHARES.items():
        kills, statuses, right = run_once(rig, dice, samples, first_sectors, name)
        claim = (
            f"{name}, {kills} kills: statuses {statuses}, each of {FRAMES} frames once as reco's"
        )
        checks[claim] = kills > 0 and not any(statuses) and right
    return checks
