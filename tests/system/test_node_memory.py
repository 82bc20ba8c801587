"""The memory that one dense frame took goes back."""

import itertools
import re
import time
from pathlib import Path

import numpy as np
import pytest

from harness import receive_bytes, wait_for
from messages import empty_frame

MIB = 1 << 20
DIGIT = [("time", "<u4"), ("row", "u1"), ("pad", "u1"), ("charge", "<u2")]


def frame_of(number, bins, sectors):
    """A cluster in every twelfth cell, of every third row so that they make few tracks."""
    cells = np.meshgrid(np.arange(0, bins, 4), np.arange(0, 152, 3), np.arange(0, 66, 3))
    digits = np.zeros(cells[0].size, DIGIT)
    digits["time"], digits["row"], digits["pad"] = (values.ravel() for values in cells)
    digits["charge"] = 800
    return [
        {**m, "bins": 500, "data": digits.tobytes() if m["sector"] < sectors else b""}
        for m in empty_frame(number)
    ]


@pytest.mark.parametrize("afterwards", ["idle", "busy", "busy on a GPU that had no room"])
def test_a_sparks_memory_goes_back(tpcd, tpcd_strict, start_node, monkeypatch, afterwards):
    on_gpu = "GPU" in afterwards
    monkeypatch.setenv("TPCD_STRICT_ROOM", str(2 * MIB))
    node = start_node(
        "--backend", "cuda" if on_gpu else "cpu", program=tpcd_strict if on_gpu else tpcd
    )
    subscriber = node.subscribe("tracks")
    numbers = itertools.count()

    def run(bins=8, sectors=1):
        node.send(frame_of(next(numbers), bins, sectors))
        receive_bytes(subscriber, 1)

    def resident():
        return node.stats()["memory_bytes"]["resident"]

    def released():
        if afterwards != "idle":
            run()
            time.sleep(0.1)
        return node.stats()["memory_releases"] > 0

    run()
    usual = resident()
    run(bins=120, sectors=24)
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    after_spark = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10
    wait_for(released)
    for _ in range(3):
        run()
    assert node.stats()["memory_releases"] == 1
    options = tpcd.path.with_name("CMakeCache.txt").read_text()
    if not re.search("TPCD_SANITIZE:BOOL=ON|-fsanitize=thread", options):  # they hold memory back
        assert after_spark > usual + 30 * MIB
        # If the maps happen to sample the spark, they keep up to a third as much.
        assert resident() < usual + (after_spark - usual) / 2
