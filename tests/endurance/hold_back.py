"""Holds senders back for longer than Linux keeps a closed TCP socket, and counts the frames."""

import argparse
import re
import signal
import time
from subprocess import DEVNULL

from rig import conclude, open_rig

from harness import ANY_PORT, PATIENCE_S, wait_for
from messages import bulky_frame, of_type, pack, unpack

FRAMES = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=420)
flags = parser.parse_args()

with open_rig() as rig:
    path, cases = rig.folder / "in.tpc", {}
    # So small that the kernel takes all that the node does not.
    path.write_bytes(pack(m for n in range(FRAMES) for m in bulky_frame(n, 4096)))
    for case, url in {"TCP": ANY_PORT, "ipc": f"ipc://{rig.folder}/in", "kept": ANY_PORT}.items():
        node = rig.start_node("--set=node.lossless=true", urls=(url, ANY_PORT, ANY_PORT))
        archive, log = rig.folder / f"{case}.tpc", rig.folder / f"{case}.log"
        tail = rig.tpcd.command("tail", node.output, "-o", archive, "--frames", FRAMES)
        replay = rig.tpcd.command("replay", path, "--to", node.input)
        if case == "kept":
            with log.open("w") as errors:
                tail = rig.spawn([*tail, "--receipts", ANY_PORT], stdout=DEVNULL, stderr=errors)
            receipts = wait_for(lambda log=log: re.search(r"at (\S+)\n", log.read_text()))[1]
            replay += ["--archiver", receipts, "--fps", "10"]
        sender = rig.spawn(replay)
        node.wait_for(frames_done=2)
        if case == "kept":
            tail.send_signal(signal.SIGSTOP)
        cases[case] = (tail, sender, archive)

    time.sleep(flags.seconds)
    checks = {}
    for case, (tail, sender, archive) in cases.items():
        waited = sender.poll() is None
        if case == "kept":
            tail.send_signal(signal.SIGCONT)
        archiver = tail if case == "kept" else rig.spawn(tail, stdout=DEVNULL)
        assert archiver.wait(PATIENCE_S) == 0, log.read_text()
        whole = [
            m["frame"] for m in of_type(unpack(archive.read_bytes()), "tracks") if not m["missing"]
        ]
        status = sender.wait(PATIENCE_S)
        claim = f"{case}: after {flags.seconds:g} s, status {status} and {len(whole)} whole frames"
        checks[claim] = waited and status == 0 and whole == list(range(FRAMES))
    conclude(checks)
