"""What a node's host carries when its back end does no work, for each kind of thread."""

import argparse
import os
import time
from collections import Counter
from pathlib import Path
from subprocess import DEVNULL

from rig import open_rig

from harness import Program

SETTLING_FRAMES = 18  # three streams compute three frames each, and then the queue drains
TICKS_PER_S = os.sysconf("SC_CLK_TCK")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", help="one frame of over 16 MiB")
parser.add_argument("--frames", type=int, default=40)
parser.add_argument("--threads", type=int, default=2)
flags = parser.parse_args()


def cpu_seconds(pid):
    seconds = Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        name, rest = (task / "stat").read_text().split("(", 1)[1].rsplit(")", 1)
        kind = "ZeroMQ's I/O threads" if name.startswith("ZMQbg") else "workers and busy threads"
        user, system = map(int, rest.split()[11:13])
        seconds["the loop" if task.name == str(pid) else kind] += (user + system) / TICKS_PER_S
    return seconds


def wait_for_frames(node, frames):
    while (stats := node.stats())["frames_published"] < frames:
        time.sleep(0.1)
    return stats, cpu_seconds(node.process.pid)


with open_rig() as rig:
    rig.tpcd = Program(rig.tpcd.path.with_name("tpcd-idle"))
    node = rig.start_node(
        "--backend=cuda", f"--threads={flags.threads}", "--set=node.lossless=true"
    )
    rig.spawn(rig.tpcd.command("tail", node.output, "-o", "/dev/null"), stdout=DEVNULL)
    rig.spawn(rig.tpcd.command("replay", flags.file, "--to", node.input, "--loop=0", "--quiet"))
    before, seconds_before = wait_for_frames(node, SETTLING_FRAMES)
    after, seconds = wait_for_frames(node, before["frames_published"] + flags.frames)

seconds.subtract(seconds_before)
seconds["all"] = seconds.total()
taken, given = ((after[key] - before[key]) / 1e9 for key in ("bytes_received", "bytes_published"))
print(f"{taken:.2f} GB in, {given:.2f} GB out")
for kind, spent in seconds.items():
    rates = f": {taken / spent:.2f} GB/s in with {given / spent:.2f} out, a core" if spent else ""
    print(f"{kind}, {spent:.2f} CPU s{rates}")
