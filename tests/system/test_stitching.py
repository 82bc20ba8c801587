"""Frames as one stream: the same digits, cut into frames of 200 bins and left in one piece."""

import signal

import numpy as np
import pytest

from harness import receive, receive_bytes
from messages import column, empty_frame, of_type, pack, split, unpack

STITCH = "--set=frames.stitch=true"
BINS, FRAMES, BORROWED = 200, 8, 16
STREAM = ["--system", "pp", "--rate", 3.5e4, "--noise", 0, "--seed", 5, "-o", "-"]


@pytest.fixture(scope="module")
def frames(tpcd):
    digits = unpack(tpcd("sim", *STREAM, "--bins", BINS, "--frames", FRAMES).stdout)
    return [[m for m in digits if m["frame"] == number] for number in range(FRAMES)]


def in_order(frames, numbers):
    return [message for number in numbers for message in frames[number]]


@pytest.fixture(scope="module")
def stitched(tpcd, frames):
    return tpcd.reco(in_order(frames, range(FRAMES)), STITCH).stdout


def marks(data):
    return [(m["frame"], m["stitched"]) for m in of_type(unpack(data), "tracks")]


def tracks_in(data):
    """Each track as the set of its clusters' places in the stream."""
    found = []
    messages = unpack(data)
    for clusters, tracks in zip(messages[::2], messages[1::2], strict=True):
        time = column(clusters, "time").astype(float) + clusters["frame"] * BINS
        where = [column(clusters, name).tolist() for name in ["sector", "row", "pad"]]
        places = list(zip(*where, time.tolist(), strict=True))
        lists = np.split(column(tracks, "cluster"), column(tracks, "first_cluster")[1:-1])
        found += [{places[i] for i in own} for own in lists if len(own)]
    return found


def test_each_track_comes_once_and_whole(tpcd, frames, stitched):
    one_piece = tpcd("sim", *STREAM, "--bins", BINS * FRAMES).stdout
    wanted = [track for track in tracks_in(tpcd.reco([one_piece]).stdout) if len(track) > 60]

    def share_whole(data):
        found = tracks_in(data)
        parts = [[len(f & w) / len(w) for f in found if len(f & w) > 15] for w in wanted]
        return np.mean([len(p) == 1 and p[0] > 0.85 for p in parts])

    assert len(wanted) > 150
    assert share_whole(stitched) > 0.97
    assert share_whole(tpcd.reco(in_order(frames, range(FRAMES))).stdout) < 0.6


def test_tracks_name_a_collision_of_an_earlier_frame_as_often_as_in_one_piece(tpcd):
    def tracks_with_a_collision(bins, frames):
        stream = ["--system", "pp", "--rate", 5e4, "--dndeta", 20, "--noise", 0, "-o", "-"]
        digits = tpcd("sim", *stream, "--bins", bins, "--frames", frames).stdout
        results = of_type(unpack(tpcd.reco([digits], STITCH).stdout), "tracks")
        return sum((column(m, "collision") >= 0).sum() for m in results)

    assert tracks_with_a_collision(400, 3) > 0.9 * tracks_with_a_collision(1200, 1) > 200


def test_borrowed_clusters_are_marked_and_count_from_the_frames_start(tpcd, frames, stitched):
    alone = of_type(unpack(tpcd.reco(in_order(frames, [3, 4])).stdout), "clusters")
    clusters = of_type(unpack(stitched), "clusters")[4]
    time, borrowed = column(clusters, "time"), column(clusters, "flags") & BORROWED > 0
    assert np.array_equal(time[~borrowed], column(alone[1], "time"))
    assert np.array_equal(time[(time >= -BINS) & (time < 0)], column(alone[0], "time") - BINS)
    assert np.array_equal(borrowed, (time < 0) | (time >= BINS))
    assert "stitched" not in alone[0]
    assert marks(stitched) == [(n, n in (3, 4)) for n in range(FRAMES)]


def test_the_same_bytes_from_swapped_frames_a_device_and_own_results(
    tpcd, tpcd_strict, frames, stitched
):
    assert tpcd.reco(in_order(frames, [1, 0, 3, 2, 5, 4, 7, 6]), STITCH).stdout == stitched
    assert tpcd.reco([stitched], STITCH, "--threads", 3).stdout == stitched
    few = in_order(frames, [0, 1])
    assert tpcd_strict.reco(few, STITCH, "--backend=cuda").stdout == tpcd.reco(few, STITCH).stdout


def test_shares_overlap_and_join_to_the_whole(tpcd, frames, stitched, tmp_path):
    path = tmp_path / "stream.tpc"
    path.write_bytes(pack(in_order(frames, range(FRAMES))))
    reco = ["reco", path, "-o", "-", "--backend", "cpu", STITCH]
    assert b"".join(tpcd(*reco, "--share", f"{k}/3").stdout for k in range(3)) == stitched


@pytest.mark.parametrize("late", [[], [2]])
def test_a_missing_or_late_frame_cuts_the_stream_and_doubles_nothing(tpcd, frames, late):
    data = tpcd.reco(in_order(frames, [0, 1, 3, 4, *late, 5]), STITCH).stdout
    assert sorted(marks(data)) == [(n, False) for n in sorted([0, 1, 3, 4, 5, *late])]
    clusters = [place for track in tracks_in(data) for place in track]
    assert len(set(clusters)) > 0.99 * len(clusters)


def test_a_new_run_releases_the_old_one(tpcd, frames):
    old = in_order(frames, [0, 1])
    new = [{**message, "run": 2} for message in frames[2]]
    apart = tpcd.reco(old, STITCH).stdout + tpcd.reco(new, STITCH).stdout
    assert tpcd.reco(old + new, STITCH).stdout == apart


def test_serve_holds_frames_and_gives_recos_bytes_when_it_stops(start_node, frames, stitched):
    node = start_node(STITCH)
    subscriber = node.subscribe()
    node.send(in_order(frames, range(FRAMES)))
    assert node.wait_for(frames_done=FRAMES - 3)["frames_held"] == 3
    node.stop()
    assert receive_bytes(subscriber, 2 * FRAMES) == split(stitched)


def test_an_idle_node_releases_its_frames(start_node, frames):
    node = start_node(STITCH, frame_timeout=2)
    subscriber = node.subscribe("tracks")
    node.send(frames[0])
    assert receive(subscriber, 1)[0]["stitched"] is False
    assert node.wait_for(frames_done=1)["frames_held"] == 0


def test_stray_frame_numbers_do_not_end_the_stitching(tpcd, frames, stitched):
    strays = [{**message, "frame": number} for number in (1000, 2000) for message in frames[0]]
    data = tpcd.reco(strays + in_order(frames, range(FRAMES)), STITCH).stdout
    assert split(data)[4:] == split(stitched)


@pytest.fixture(scope="module")
def long_frames(tpcd):
    """Each is longer than a drift, and so has one neighbour on each side."""
    sparse = ["--system", "pp", "--rate", 5e3, "--noise", 0, "--bins", 560, "--frames", 7]
    return unpack(tpcd("sim", *sparse, "-o", "-").stdout)


HARMS = {
    "part lost": lambda parts: parts[1:],
    "sector lost": lambda parts: [],
    "page damaged": lambda parts: [{**parts[0], "data": b"\xff" * 8192}, *parts[1:]],
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_frame_beside_an_incomplete_one_is_not_stitched(tpcd, start_node, long_frames, harm):
    middle = pack(m for m in long_frames if m["frame"] == 3)
    pages = unpack(tpcd("pages", "-", "-o", "-", "--format", 2, input=middle).stdout)
    messages = [m for m in long_frames if m["frame"] < 3]
    messages += HARMS[harm]([m for m in pages if m["sector"] == 5])
    messages += [m for m in pages if m["sector"] != 5] + [m for m in long_frames if m["frame"] > 3]
    data = tpcd.reco(messages, STITCH).stdout
    assert marks(data) == [(n, n in (1, 3, 5)) for n in range(7)]
    assert tpcd.reco([data], STITCH).stdout == data
    node = start_node(STITCH, open_frames=1)
    subscriber = node.subscribe()
    node.send(messages)
    node.wait_for(frames_done=5)
    node.stop()
    assert receive_bytes(subscriber, 14) == split(data)


def test_a_frame_beside_a_lost_one_is_not_stitched(tpcd, long_frames):
    data = tpcd.reco([m for m in long_frames if m["frame"] != 3], STITCH).stdout
    assert marks(data) == [(n, n in (1, 5)) for n in (0, 1, 2, 4, 5, 6)]


def test_damage_counts_as_far_as_a_frame_borrows(tpcd, frames):
    messages = [m for m in in_order(frames, range(FRAMES)) if (m["frame"], m["sector"]) != (0, 5)]
    assert marks(tpcd.reco(messages, STITCH).stdout) == [(n, n == 4) for n in range(FRAMES)]


def test_a_sector_that_is_off_is_damage_only_where_it_changes(start_node, long_frames, tmp_path):
    ini = tmp_path / "node.ini"
    ini.write_text("readout.sectors_off = 7")
    node = start_node(STITCH, "--config", ini)
    subscriber = node.subscribe("tracks")
    ini.write_text("readout.sectors_off = 5 7\nreload.from = 1:3")
    node.process.send_signal(signal.SIGHUP)
    node.wait_for(reloads=1)
    node.send(long_frames)
    assert [m["stitched"] for m in receive(subscriber, 6)] == [False, True, False, True, True, True]


@pytest.mark.parametrize("stored_as", ["clusters", "packed"])
def test_a_sector_that_is_off_is_no_damage_in_stored_clusters(tpcd, frames, stored_as):
    digits, off = in_order(frames, range(FRAMES)), "--set=readout.sectors_off=7"
    output = [f"--set=output.messages={stored_as}", "--set=packing.precision=exact"]
    stored = tpcd.reco(digits, off, *output).stdout
    again = tpcd.reco([stored], STITCH, off)
    assert again.stdout == tpcd.reco(digits, STITCH, off).stdout
    assert (3, True) in marks(again.stdout)
    assert "lack" not in again.stderr
    assert (3, False) in marks(tpcd.reco([stored], STITCH).stdout)


def test_frames_before_a_reload_borrow_by_the_old_drift(start_node, frames, stitched, tmp_path):
    ini = tmp_path / "node.ini"
    ini.write_text("")
    node = start_node(STITCH, "--config", ini)
    subscriber = node.subscribe()
    ini.write_text("drift.velocity = 3\nreload.from = 1:4")
    node.process.send_signal(signal.SIGHUP)
    node.wait_for(reloads=1)
    node.send(in_order(frames, range(FRAMES)))
    assert receive_bytes(subscriber, 8) == split(stitched)[:8]


@pytest.mark.parametrize(
    ("key", "bins", "first", "right", "wrong"),
    [
        ("first_orbit", 1337, 2**32 - 3, 3, 4),
        ("first_orbit", 892, 0, 3, 1),
        ("start_ns", 1000, 1_800_000_000 * 10**9, 199_600, 201_000),
    ],
)
def test_frames_that_do_not_touch_get_one_warning(tpcd, key, bins, first, right, wrong):
    def log(step, numbers):
        starts = {
            n: (first + n * step) % 2 ** (32 if key == "first_orbit" else 64) for n in numbers
        }
        given = [m for n in numbers for m in empty_frame(n, bins=bins, **{key: starts[n]})]
        done = tpcd.reco(given, STITCH)
        assert [number for number, _ in marks(done.stdout)] == sorted(numbers)
        return done.stderr

    assert "warning" not in log(right, [0, 1, 2, 4])
    for numbers in [0, 1, 2], [1, 0]:
        assert log(wrong, numbers).count(f"has {bins} bins, but by `{key}` the next starts") == 1
