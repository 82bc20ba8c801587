"""Frames that wait on a GPU to be stitched, when that GPU fails."""

import pytest

from harness import receive_bytes
from messages import split, unpack

STITCH = "--set=frames.stitch=true"
FRAMES = 3


@pytest.fixture(scope="module")
def stream(tpcd):
    """Its messages, and their results on the CPU."""
    sparse = ["--system", "pp", "--rate", 2e4, "--noise", 0, "--seed", 5, "--bins", 200]
    messages = unpack(tpcd("sim", *sparse, "--frames", FRAMES, "-o", "-").stdout)
    return messages, split(tpcd.reco(messages, STITCH).stdout)


@pytest.mark.parametrize(
    ("fault", "kernel", "timeout"),
    [
        ("FAIL", "copy_clusters", 3600),
        ("FAIL", "fit_lists", 3600),
        ("STALL", "find_stitch_ranges", 1),
    ],
)
def test_a_gpu_fault_costs_no_held_frame(
    tpcd_strict, start_node, stream, monkeypatch, fault, kernel, timeout
):
    messages, results = stream
    monkeypatch.setenv(f"TPCD_STRICT_{fault}", kernel)
    node = start_node(
        STITCH, "--backend", "cuda", program=tpcd_strict, gpu_timeout=timeout, frame_timeout=3600
    )
    node.may_fall_back = True
    subscriber = node.subscribe()
    node.send(messages)
    node.wait_for(frames_held=FRAMES)
    node.send([{**message, "run": 2} for message in messages if message["frame"] == 0])
    assert receive_bytes(subscriber, 2 * FRAMES) == results
    stats = node.wait_for(frames_done=FRAMES)
    assert (stats["backend"], stats["frames_dropped"]) == ("cpu", 0)
