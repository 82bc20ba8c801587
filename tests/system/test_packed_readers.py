"""Every command reads `packed`, whole or damaged, and says so when it needs more."""

import json
import re
import subprocess

import numpy as np
import pytest

from harness import causes, receive
from messages import CLUSTER_COLUMNS, column, of_type, pack, unpack, without

EXACT = "--set=packing.precision=exact"
PACKED = "--set=output.messages=packed"
BLOCK = np.dtype([(name, "<u4") for name in ("sector", "clusters", "bytes", "checksum")])


@pytest.fixture(scope="module")
def triple(tpcd, frame):
    """A triggered frame's clusters, packed and tracks."""
    keys = {"time0": 3.5, "distortion_scale": 0.5, "start_ns": 7}
    given = [m | keys for m in frame]
    return unpack(tpcd.reco(given, EXACT, "--set=output.messages=tracks,packed,clusters").stdout)


@pytest.fixture(scope="module")
def packed(triple):
    return triple[1] | {"messages": ["packed"]}


@pytest.fixture(scope="module")
def again(tpcd, triple):
    """What reco makes of the plain clusters."""
    return tpcd.reco(triple[:1]).stdout


@pytest.fixture(scope="module")
def lost(packed):
    return np.frombuffer(packed["blocks"], BLOCK)[-1]


@pytest.fixture(scope="module")
def damaged(packed):
    """In its last block."""
    return packed | {"data": packed["data"][:-1] + bytes([packed["data"][-1] ^ 1])}


def beside_tracks(packed, tracks):
    return [m | {"messages": ["packed", "tracks"]} for m in (packed, tracks)]


def figures(tpcd, messages):
    return json.loads(tpcd("qa", "-", "--json", input=pack(messages)).stdout)["figures"]


def unpacked(tpcd, messages, status=0):
    done = tpcd("unpack", "-", "-o", "-", input=pack(messages), status=status)
    return unpack(done.stdout), done.stderr


def test_reco_takes_it_as_the_clusters_and_only_once(tpcd, triple, packed, again):
    assert [m["type"] for m in triple] == ["clusters", "packed", "tracks"]
    assert unpack(again)[1]["count"] > 20
    for given in ([packed], triple, triple[1:]):
        assert tpcd.reco(given).stdout == again


def test_unpack_gives_the_clusters_with_their_keys(tpcd, triple):
    notice = {"type": "dropped", "version": 1, "run": 1, "frame": 9, "bins": 5, "reason": "shed"}
    added = {"messages": ["clusters"], "precision": "exact"}
    assert unpacked(tpcd, [*triple, notice])[0] == [triple[0] | added, notice]
    assert "no `packed` message" in unpacked(tpcd, triple[:1], status=1)[1]


def test_parts_join_in_any_order_and_a_lost_one_is_missed(tpcd, frame, expected):
    parts = unpack(tpcd.reco(frame, EXACT, PACKED, "--set=node.part_bytes=16384").stdout)
    assert len(parts) > 2
    (whole,), _ = unpacked(tpcd, parts[::-1])
    assert all(whole[name] == unpack(expected)[0][name] for name in CLUSTER_COLUMNS)
    assert figures(tpcd, parts)["clusters"] == whole["count"]
    (partial,), log = unpacked(tpcd, parts[1:])
    assert partial["missing"] == list(range(36))
    assert "frames that lack sectors: 1" in log


@pytest.mark.parametrize("command", ["reco", "unpack"])
def test_a_damaged_block_costs_only_its_clusters(tpcd, triple, damaged, lost, command):
    done = tpcd(command, "-", "-o", "-", input=pack([damaged]))
    assert f"blocks that are damaged: 1, with {lost['clusters']} clusters" in done.stderr
    results = unpack(done.stdout)
    assert all(m["missing"] == [lost["sector"]] for m in results)
    assert results[0]["count"] == triple[0]["count"] - lost["clusters"]
    others = [
        column(m, "time")[column(m, "sector") != lost["sector"]] for m in (results[0], triple[0])
    ]
    assert np.array_equal(*others)


def test_the_other_commands_count_the_damage(tpcd, triple, damaged, lost, tmp_path):
    path = tmp_path / "damaged.tpc"
    path.write_bytes(pack(beside_tracks(damaged, triple[2])))
    line = tpcd("tail", path).stdout.decode()
    assert f"{damaged['count']} clusters packed in " in line
    assert re.search(f"1 damaged block, .*missing sectors {lost['sector']}$", line)
    found = figures(tpcd, [damaged])
    assert (found["packed_blocks_damaged"], found["frames_incomplete"]) == (1, 1)
    assert found["clusters"] == damaged["count"] - lost["clusters"]
    page = tpcd("view", path, "-o", "-")
    assert re.search(rb'"missingSectors": ?1', page.stdout)
    assert "shown without tracks" in page.stderr
    calibrated = tpcd("calibrate", path, "-o", tmp_path / "out")
    assert calibrated.stderr.count("blocks that are damaged: 1,") == 1


def test_exact_clusters_serve_qa_and_view_as_plain_ones_do(tpcd, triple):
    plain = [without(m, "messages") for m in triple[::2]]
    for given in (triple, beside_tracks(*triple[1:])):
        assert figures(tpcd, given) == figures(tpcd, plain)
        pages = [tpcd("view", "-", "-o", "-", input=pack(m)).stdout for m in (given, plain)]
        assert pages[0] == pages[1]


@pytest.mark.parametrize(
    ("keys", "cause", "absent"),
    [
        (["messages=packed"], "no `tracks`", {"tracks", "clusters_on_tracks"}),
        (["messages=tracks"], "no clusters", {"clusters", "clusters_on_tracks"}),
        (["messages=packed,tracks"], "rounded", {"clusters_on_tracks"}),
        (["cluster_lists=false"], "no lists", {"clusters_on_tracks"}),
    ],
)
def test_qa_and_view_show_what_there_is_and_name_what_is_not(
    tpcd, frame, expected, results_file, keys, cause, absent
):
    data = tpcd.reco(frame, *(f"--set=output.{key}" for key in keys)).stdout
    found, full = figures(tpcd, [data]), figures(tpcd, unpack(expected)[:2])
    assert found.items() <= full.items()
    assert {"tracks", "clusters", "clusters_on_tracks"} - found.keys() == absent
    for files in (["-", "--against", results_file], [results_file, "--against", "-"]):
        assert cause in tpcd("qa", *files, input=data, status=1).stderr
    shown = tpcd("view", "-", "-o", "-", input=data, status=int("clusters" in absent))
    assert ("has none" if "clusters" in absent else cause) in shown.stderr


def test_a_node_takes_it_from_replay_and_states_the_ratio(
    tpcd, start_node, spawn, triple, damaged, lost, tmp_path
):
    node = start_node(PACKED, EXACT, lossless=True)
    assert node.stats()["packing_ratio"] is None
    archive = tmp_path / "archive.tpc"
    command = ["tail", node.output, "-o", archive, "--receipts", "tcp://127.0.0.1:*"]
    archiver = spawn(tpcd.command(*command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    url = re.search(rb"giving receipts at (\S+)", archiver.stderr.readline())[1].decode()
    tpcd("replay", "-", "--to", node.input, "--archiver", url, input=pack(triple))
    stats, stored = node.wait_for(frames_done=1), archive.read_bytes()
    assert stored == tpcd.reco(triple, PACKED, EXACT).stdout
    assert stats["bytes_packed"] == len(stored)
    assert stats["packing_ratio"] == pytest.approx(stats["bytes_received"] / len(stored))
    assert stats["packed_bits_per_cluster"] == pytest.approx(8 * len(stored) / triple[0]["count"])

    node.send([damaged | {"frame": 1}])
    stats = node.wait_for(frames_incomplete=1, frames_published=2)
    assert causes(stats, "incomplete") == {"damaged": 1}
    counted = [stats["counters"][f"packed_{n}"] for n in ("blocks_damaged", "clusters_lost")]
    assert counted == [1, lost["clusters"]]


def test_a_node_drops_a_frame_that_would_unpack_beyond_its_budget(start_node, packed):
    node = start_node(memory=64, open_frames=1)
    subscriber = node.subscribe("dropped")
    parts = 2**25 // (27 * packed["count"]) + 1  # just over half of the budget
    node.send(packed | {"part": part, "parts": parts} for part in range(parts))
    assert "node.memory" in of_type(receive(subscriber, 1), "dropped")[0]["reason"]
    assert causes(node.wait_for(frames_dropped=1), "dropped") == {"too_large": 1}
