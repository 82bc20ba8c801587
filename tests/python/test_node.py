"""A real node, on loopback ports that it picks itself."""

import re
import subprocess
import time
from itertools import islice

import pytest

import tpcd
from support import BUILD, PATIENCE_S, assert_equal_results, assert_equal_tables


@pytest.fixture
def node():
    """Its input, output and stats."""
    command = [BUILD / "tpcd", "serve", "--backend", "cpu", "--set", "node.frame_timeout=3600"]
    command += ["--set", "node.part_bytes=65536"]
    for socket in ("input", "output", "stats"):
        command += [f"--{socket}", "tcp://127.0.0.1:*"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = (re.search(r"input (\S+) output (\S+) stats (\S+)", s) for s in process.stderr)
            yield next(filter(None, lines)).groups()
        finally:
            process.kill()


def test_frames_go_in_and_results_come_out(node, inputs, results):
    input_url, output_url, stats_url = node
    with (
        tpcd.subscribe(output_url, timeout=PATIENCE_S) as everything,
        tpcd.subscribe([output_url], clusters=False, timeout=PATIENCE_S) as tracks_only,
    ):
        deadline = time.monotonic() + PATIENCE_S
        while tpcd.stats(stats_url, timeout=PATIENCE_S)["subscriptions"] < 5:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        tpcd.send([*inputs[:2], results[2]], input_url, timeout=PATIENCE_S)
        frames, slim = list(islice(everything, 3)), list(islice(tracks_only, 3))
    for whole, tracks, expected in zip(frames, slim, results, strict=True):
        assert_equal_results(whole, expected)
        assert_equal_tables(tracks.tracks, expected.tracks)
        assert "clusters" not in tracks
    stats = tpcd.stats(stats_url, timeout=PATIENCE_S)
    assert (stats["messages_rejected"], stats["messages_ignored"]) == (0, 0)


def test_an_absent_node_and_a_bad_address_are_named(inputs, tmp_path):
    nobody = f"ipc://{tmp_path}/s"
    with pytest.raises(TimeoutError, match="no node listened"):
        tpcd.send(inputs, nobody, timeout=0.05)
    with pytest.raises(TimeoutError, match="no node answered"):
        tpcd.stats(nobody, timeout=0.05)
    with tpcd.subscribe(nobody, timeout=0.05) as frames, pytest.raises(TimeoutError):
        next(frames)
    with pytest.raises(tpcd.Error, match="cannot connect to 'no-scheme'"):
        tpcd.subscribe("no-scheme")
