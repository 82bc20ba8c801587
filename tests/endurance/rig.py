"""What the long-running checks share: the system tests' harness, outside pytest."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import ANY_PORT, ROOT, Node, Program, Sockets


class Rig:
    def __init__(self, folder):
        self.tpcd = Program(Path(os.environ.get("TPCD_BUILD_DIR", ROOT / "build")) / "tpcd")
        self.folder, self.sockets, self.processes = folder, Sockets(), []

    def spawn(self, command, **options):
        self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]

    def start_node(self, *arguments, urls=(ANY_PORT, ANY_PORT, ANY_PORT)):
        ports = [f"--{k}={url}" for k, url in zip(["input", "output", "stats"], urls, strict=True)]
        log_path = self.folder / f"{len(self.processes)}.log"
        command = self.tpcd.command("serve", "--backend", "cpu", *ports, *arguments)
        with log_path.open("w") as log:
            return Node(self.spawn(command, stderr=log), log_path, self.sockets)


@contextlib.contextmanager
def open_rig() -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="tpcd-") as folder:
        rig = Rig(Path(folder))
        try:
            yield rig
        finally:
            for process in rig.processes:
                process.kill()
                process.wait()
            rig.sockets.close()


def resident_mib(process, key="VmRSS"):
    """From the kernel. VmHWM is the peak."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


def conclude(checks):
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':8}{claim}")
    sys.exit(not all(checks.values()))
