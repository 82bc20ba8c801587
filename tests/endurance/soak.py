"""Offers a node twice the frames that it can do, with a subscriber that has stalled, one that
keeps up, and a capped recording. Watches its memory, and how quickly it answers for its stats."""

import argparse
import time
from subprocess import DEVNULL

import numpy as np
from rig import conclude, open_rig, resident_mib

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, default=20)
parser.add_argument("--budget", type=int, default=256, metavar="MIB")
parser.add_argument("--shed", action="store_true", help="shed frames, and hold no sender back")
flags = parser.parse_args()

with open_rig() as rig:
    digits = rig.folder / "digits.tpc"
    rig.tpcd("sim", "--rate", 0, "--dndeta", 150, "--bins", 560, "--frames", 4, "-o", digits)
    keys = {
        "node.memory": flags.budget,
        "node.shed": flags.shed,
        # So long that the budget is the only limit.
        "node.queue_frames": 1024,
        "node.output_messages": 1000000,
        "record.folder": rig.folder / "recording",
        "record.total_size": 200,
    }
    node = rig.start_node("--threads", 1, *(f"--set={k}={v}" for k, v in keys.items()))
    node.subscribe(rcvhwm=1, rcvbuf=4096)
    rig.spawn(rig.tpcd.command("tail", node.output, "-o", "/dev/null"), stdout=DEVNULL)

    rig.tpcd("replay", digits, "--to", node.input, "--loop", 3)
    speed = 12 / sum(node.wait_for(frames_published=12)["stage_seconds"].values())
    replay = ["replay", digits, "--to", node.input, "--loop", 0, "--fps", 2 * speed]
    rig.spawn(rig.tpcd.command(*replay))
    print(
        f"node {node.process.pid} does {speed:.1f} frames/s, and is offered twice that", flush=True
    )

    answers_ms, resident = [], []
    end = time.monotonic() + 60 * flags.minutes
    while (asked := time.monotonic()) < end:
        stats = node.stats()
        answers_ms.append(1e3 * (time.monotonic() - asked))
        if answers_ms[-1] >= 100:
            print(f"{time.strftime('%T')}: stats took {answers_ms[-1]:.0f} ms", flush=True)
        resident.append(resident_mib(node.process))
        time.sleep(0.1)

    peak = max(*resident, resident_mib(node.process, "VmHWM"))
    _, *quarters = (float(np.mean(q)) for q in np.array_split(resident, 4))
    shown = ["frames_done", "frames_dropped", "paused_seconds", "subscribers_cut", "files_deleted"]
    print(f"frames of {digits.stat().st_size / 4e6:.1f} MB;", {key: stats[key] for key in shown})
    conclude(
        {
            f"peak memory {peak:.0f} MiB of {flags.budget}": peak <= flags.budget,
            f"mean memory in the last three quarters: {np.round(quarters)} MiB": (
                quarters[-1] <= 1.05 * quarters[0]
            ),
            f"{len(answers_ms)} stats in a median of {np.median(answers_ms):.1f} ms,"
            f" and at most {max(answers_ms):.1f}": max(answers_ms) < 100,
            "no frame was incomplete": stats["frames_incomplete"] == 0,
            "the node was overloaded": stats["paused_seconds"] + stats["frames_dropped"] > 0,
        }
    )
