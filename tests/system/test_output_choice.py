"""output.messages and output.cluster_lists, from the pipeline to the archive."""

import json
import re
import subprocess

import numpy as np
import pytest

from harness import PATIENCE_S, keys_of
from messages import column, empty_frame, of_type, pack, unpack, without

LISTS = ["first_cluster", "cluster", "leg", "first_rejected", "rejected"]
LISTS += ["first_attached", "attached", "best_track"]
NO_LISTS = "--set=output.cluster_lists=false"


def choice(messages):
    return f"--set=output.messages={messages}"


@pytest.fixture(scope="module")
def first(expected):
    """The first frame's clusters and tracks."""
    return unpack(expected)[:2]


@pytest.fixture(scope="module")
def bare_tracks(tpcd, frame):
    return tpcd.reco(frame, choice("tracks"), NO_LISTS).stdout


@pytest.mark.parametrize("kind", ["clusters", "tracks"])
def test_a_chosen_message_is_the_default_one_and_names_its_frames(tpcd, frame, first, kind):
    assert unpack(tpcd.reco(frame, choice(kind)).stdout) == [
        {**m, "messages": [kind]} for m in of_type(first, kind)
    ]


@pytest.mark.parametrize(
    "typed",
    ["tracks,packed", "Packed TRACKS", '["packed", "tracks"]', "['tracks', 'packed',]"],
)
def test_the_list_may_be_typed_in_any_way(tpcd, typed):
    assert keys_of(tpcd("config", choice(typed)).stdout)["output.messages"] == "packed, tracks"


@pytest.mark.parametrize(("typed", "cause"), [("track", "nearest is tracks"), ("", "at least one")])
def test_a_wrong_list_is_named(tpcd, typed, cause):
    assert cause in tpcd("config", choice(typed), status=2).stderr


def test_tracks_without_lists_keep_the_physics_and_the_number_of_clusters(tpcd, first, bare_tracks):
    counts = np.diff(column(first[1], "first_cluster")).astype("<u4")
    added = {"messages": ["tracks"], "cluster_count": counts.tobytes()}
    assert unpack(bare_tracks) == [without(first[1], *LISTS) | added]

    def listed(data, form):
        return tpcd("tail", "-", "--format", form, input=data).stdout.splitlines()

    assert listed(bare_tracks, "csv") == listed(pack(first), "csv")
    assert [json.loads(line)["cluster_count"] for line in listed(bare_tracks, "json")] == [*counts]


def test_a_gpu_keeps_what_is_not_asked_for(tpcd_strict, tmp_path):
    """On the strict back end, a column that was not fetched cannot be read by accident."""
    path, short = tmp_path / "digits.tpc", "--set=detector.drift_length=35"
    tpcd_strict("sim", "--rate", 0, "--dndeta", 40, "--bins", 96, short, "-o", path)

    def downloaded(*keys):
        flags = ["--backend", "cuda", "--no-live", "--repeat", 1, "--json", short, *keys]
        printed = tpcd_strict("bench", path, *flags).stdout.decode()
        return int(re.search(r'"downloaded_bytes": ?(\d+)', printed)[1])

    clusters, tracks = unpack(tpcd_strict.reco([path.read_bytes()], short).stdout)
    cluster_bytes = sum(len(v) for v in clusters.values() if isinstance(v, bytes))
    list_bytes = sum(len(tracks[name]) for name in LISTS[1:])
    bare = downloaded(choice("tracks"), NO_LISTS)
    assert tracks["count"] > 10
    assert downloaded() >= bare + cluster_bytes + list_bytes
    packed = downloaded(choice("packed"))
    assert downloaded(choice("clusters,packed")) >= packed + cluster_bytes


@pytest.mark.parametrize("messages", ["clusters", "packed", "clusters,packed", "packed,tracks"])
def test_an_archiver_gives_receipts_for_any_choice(tpcd, start_node, spawn, tmp_path, messages):
    folder, archive = tmp_path / "records", tmp_path / "archive.tpc"
    recording = [f"--set=record.folder={folder}", "--set=record.input=false"]
    node = start_node(choice(messages), *recording, lossless=True)
    command = ["tail", node.output, "-o", archive, "--receipts", "tcp://127.0.0.1:*", "--frames", 2]
    archiver = spawn(tpcd.command(*command), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    url = re.search(rb"giving receipts at (\S+)", archiver.stderr.readline())[1].decode()
    frames = [*empty_frame(0), *empty_frame(2)]
    tpcd("replay", "-", "--to", node.input, "--archiver", url, input=pack(frames))
    listed, log = archiver.communicate(timeout=PATIENCE_S)
    assert len(listed.splitlines()) == 2
    assert b"gap: run 1 frame 1" in log
    node.stop()
    expected = tpcd.reco(frames, choice(messages)).stdout
    assert archive.read_bytes() == expected == next(folder.iterdir()).read_bytes()


def test_tail_lists_a_node_that_publishes_only_clusters(tpcd, start_node, spawn):
    node = start_node(choice("clusters"), status_interval=0.1)
    tail = spawn(tpcd.command("tail", node.output, "--frames", 1), stdout=subprocess.PIPE)
    node.wait_for(subscriptions=5)
    node.send(empty_frame())
    assert tail.communicate(timeout=PATIENCE_S)[0] == b"run 1 frame 0: 100 bins, 0 clusters\n"
