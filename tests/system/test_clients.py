"""sim, replay, tail and stats."""

import csv
import io
import json
import os
import re
import signal
import socket
import subprocess

import msgpack
import numpy as np
import pytest
import zmq

from harness import PATIENCE_S, receive, wait_for
from messages import (
    DIGIT,
    LISTED_COLUMNS,
    SECTORS,
    column,
    empty_frame,
    of_type,
    pack,
    split,
    unpack,
    without,
)

SMALL = ["--system", "pp", "--bins", 60, "--rate", 1e5, "--noise", 0.5]
NOBODY = 2**32 - 1


@pytest.fixture
def silent_url():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_sim_depends_on_the_seed_and_not_on_the_threads(tpcd):
    def simulate(*arguments):
        return tpcd("sim", *SMALL, "--frames", 2, "--run", 7, "-o", "-", *arguments).stdout

    data = simulate("--threads", 1)
    assert [(m["run"], m["frame"], m["bins"], m["sector"]) for m in unpack(data)] == [
        (7, frame, 60, sector) for frame in range(2) for sector in range(SECTORS)
    ]
    assert simulate("--threads", 3) == data
    assert simulate("--seed", 2) != data


def test_sims_truth_labels_each_digit_also_in_parts(tpcd):
    arguments = ["sim", "--rate", 0, "--dndeta", 30, "--noise", 0, "--bins", 560, "-o", "-"]
    messages = unpack(tpcd(*arguments, "--truth", "--set", "node.part_bytes=16384").stdout)
    digits, labels = of_type(messages, "digits"), of_type(messages, "truth_labels")
    assert len(digits) > SECTORS
    assert [(without(m, "type", "data"), len(m["data"])) for m in labels] == [
        (without(m, "type", "data"), len(m["data"])) for m in digits
    ]
    plain = unpack(tpcd(*arguments).stdout)
    assert b"".join(m["data"] for m in digits) == b"".join(m["data"] for m in plain)

    particles = of_type(messages, "truth_particles")
    ids, pdg, time0 = (
        np.frombuffer(b"".join(m[name] for m in particles), kind)
        for name, kind in [("id", "<u4"), ("pdg", "<i4"), ("time0", "<f4")]
    )
    assert len(ids) == sum(m["count"] for m in particles) > 30
    assert set(np.frombuffer(b"".join(m["data"] for m in labels), "<u4")) <= {*ids, NOBODY}
    assert set(abs(pdg)) <= {11, 211, 321, 2212}
    assert time0 == pytest.approx(20)


def test_sim_sends_a_socket_what_it_writes_to_a_file(tpcd, sockets, spawn):
    pull = sockets(zmq.PULL)
    sim = spawn(tpcd.command("sim", *SMALL, "--to", pull.last_endpoint.decode()))
    assert pack(pull.recv() for _ in range(SECTORS)) == tpcd("sim", *SMALL, "-o", "-").stdout
    assert sim.wait(PATIENCE_S) == 0


def test_an_endless_sim_stops_between_frames(tpcd, start_node, spawn):
    node = start_node()
    sim = spawn(tpcd.command("sim", *SMALL, "--frames", 0, "--fps", 0.001, "--to", node.input))
    node.wait_for(frames_done=1)
    sim.send_signal(signal.SIGINT)
    assert sim.wait(PATIENCE_S) == 0
    assert node.stats()["messages_received"] == SECTORS


def test_sim_stops_on_a_signal_while_its_pipe_is_stalled(tpcd, spawn):
    sim = spawn(tpcd.command("sim", *SMALL, "--frames", 0, "-o", "-"), stdout=subprocess.PIPE)
    sim.stdout.read(1)
    sim.terminate()
    assert sim.wait(PATIENCE_S) in (0, 1)


def test_sim_and_reco_follow_a_configured_chamber(tpcd):
    chamber = [f"--set=detector.{key}" for key in ["regions=50 90 1 0.5", "pads=50x50", "sides=1"]]
    simulated = unpack(tpcd("sim", "--rate", 0, "--dndeta", 30, "-o", "-", *chamber).stdout)
    records = np.frombuffer(b"".join(m["data"] for m in simulated), DIGIT)
    assert (len(simulated), records["row"].max(), records["pad"].max()) == (18, 49, 49)
    tracks = unpack(tpcd.reco(simulated, *chamber).stdout)[1]
    assert (tracks["missing"], tracks["conditions"]["rows"]) == ([], 50)
    assert tracks["count"] > 5


def test_replay_loops_with_fresh_numbers_and_changes_nothing_else(tpcd, sockets, spawn, tmp_path):
    messages = [*empty_frame(126), {"type": "weather"}, *empty_frame(127)]
    path = tmp_path / "in.tpc"
    path.write_bytes(pack(messages))
    pull = sockets(zmq.PULL)
    replay = spawn(tpcd.command("replay", path, "--loop", 3, "--to", pull.last_endpoint.decode()))
    assert [msgpack.unpackb(pull.recv()) for _ in 3 * messages] == [
        {**m, "frame": m["frame"] + shift} if "frame" in m else m
        for shift in [0, 2, 4]
        for m in messages
    ]
    assert replay.wait(PATIENCE_S) == 0


def test_a_paced_replay_holds_the_next_frame_back(tpcd, start_node, spawn, digits_file):
    node = start_node()
    replay = spawn(tpcd.command("replay", digits_file, "--fps", 0.001, "--to", node.input))
    node.wait_for(frames_done=1)
    replay.terminate()
    assert replay.wait(PATIENCE_S) == 0
    assert node.stats()["messages_received"] == SECTORS


def test_replay_counts_and_paces_equal_numbers_of_different_runs(tpcd, start_node):
    runs = pack([m for run in (1, 2, 3) for m in empty_frame(run=run)])
    done = tpcd("replay", "-", "--fps", 20, "--to", start_node().input, input=runs)
    assert float(re.search(r"sent 3 frames, .* in (\S+) s", done.stderr)[1]) >= 0.1


def test_a_file_can_be_replayed_twice_to_a_node_that_holds_it_back(tpcd, start_node, digits_file):
    node = start_node("--threads", 1, "--lanes", 1, queue_frames=1, input_messages=1)
    subscriber = node.subscribe("tracks")
    tpcd("replay", digits_file, "--to", node.input)
    results = receive(subscriber, 3)
    tpcd("replay", "-", "--to", node.input, input=digits_file.read_bytes())
    assert receive(subscriber, 3) == results


def test_replay_of_a_cut_file_sends_what_is_whole(tpcd, start_node):
    node = start_node()
    whole = pack(empty_frame())
    done = tpcd("replay", "-", "--to", node.input, input=whole + whole[:9], status=1)
    assert f"byte {len(whole)}: " in done.stderr
    assert node.wait_for(frames_done=1)["messages_received"] == SECTORS


def test_clients_say_when_there_is_no_node(tpcd, digits_file, silent_url):
    for command in [["sim", "--to"], ["replay", digits_file, "--to"], ["stats"], ["tail"]]:
        log = tpcd(*command, silent_url, "--timeout", 0.1, status=1).stderr
        assert silent_url in log.splitlines()[-1]


def test_tail_lists_a_files_frames(tpcd, digits_file, results_file, frame, expected):
    clusters, tracks = unpack(expected)[:2]
    lines = tpcd("tail", results_file).stdout.decode().splitlines()
    assert len(lines) == 3
    assert lines[0].endswith(
        f"0: 560 bins, {clusters['count']} clusters, {tracks['count']} tracks, 1 collision"
    )
    count = sum(len(m["data"]) // DIGIT.itemsize for m in frame)
    listing = tpcd("tail", digits_file, "--frames", 1).stdout.decode()
    assert listing == f"run 1 frame 0: 560 bins, {count} digits\n"


def test_tail_counts_raw_pages_and_not_their_bytes(tpcd):
    pages = tpcd("pages", "-", "-o", "-", "--format", 2, input=pack(empty_frame())).stdout
    count = sum(len(m["data"]) for m in unpack(pages)) // 8192
    listing = tpcd("tail", "-", input=pages).stdout.decode()
    assert listing == f"run 1 frame 0: 100 bins, {count} raw pages\n"


@pytest.mark.parametrize("kind", ["clusters", "packed", "tracks"])
def test_tail_warns_of_a_lost_part(tpcd, frame, kind):
    flags = ["--set=node.part_bytes=16384", "--set=output.messages=clusters,packed,tracks"]
    whole = unpack(tpcd.reco(frame, *flags).stdout)
    assert tpcd("tail", "-", input=pack(whole)).stderr == ""
    parts = of_type(whole, kind)
    for lost, style in [(parts[0], "csv"), (parts[-1], "frames")]:
        rest = pack([m for m in whole if m is not lost])
        log = tpcd("tail", "-", "--format", style, input=rest).stderr
        assert f"frame 0 has only {len(parts) - 1} of the {len(parts)} parts of `{kind}`" in log


def test_tail_shows_missing_sectors_and_dropped_frames(tpcd):
    dropped = {**without(empty_frame(1)[0], "data"), "type": "dropped", "reason": "no\nroom"}
    data = tpcd.reco(empty_frame()[2:]).stdout + pack([dropped])
    assert tpcd("tail", "-", input=data).stdout.decode().splitlines() == [
        "run 1 frame 0: 100 bins, 0 clusters, 0 tracks, 0 collisions, missing sectors 0 1",
        r"run 1 frame 1: 100 bins, dropped: no\x0aroom",
    ]


@pytest.mark.parametrize("part_bytes", [16384, 2**30])
def test_tails_csv_and_json_hold_the_exact_values(tpcd, frame, expected, part_bytes):
    tracks = unpack(expected)[1]
    data = tpcd.reco(frame, "--set", f"node.part_bytes={part_bytes}").stdout
    table = tpcd("tail", "-", "--format", "csv", input=data).stdout.decode()
    rows = list(csv.DictReader(io.StringIO(table)))
    assert table.startswith(  # as in release 0.1, for programs that count columns
        "run,frame,missing_sectors,track,alpha,x,y,z,snp,tgl,qpt,time0,time0_source,sides,chi2,"
        "ndf,dedx,sigma_time0,collision,legs,species,dedx_qmax,outer_alpha,outer_x,outer_y,"
        "outer_z,outer_snp,outer_tgl,outer_qpt,clusters,"
    )
    lines = tpcd("tail", "-", "--format", "json", input=data).stdout.splitlines()
    objects = [json.loads(line) for line in lines]
    for name in LISTED_COLUMNS:
        values = column(tracks, name)
        assert np.array_equal(np.hstack([o[name] for o in objects]).astype(values.dtype), values)
        if len(values) == tracks["count"]:
            assert np.array_equal(np.array([float(r[name]) for r in rows], values.dtype), values)
    assert [int(row["track"]) for row in rows] == list(range(tracks["count"]))
    assert [int(row["clusters"]) for row in rows] == [len(o["cluster"]) for o in objects]


def test_tail_skips_a_bad_message_and_goes_on(tpcd, expected):
    messages = unpack(expected)
    messages[1]["cluster"] = b""
    done = tpcd("tail", "-", "--format", "json", input=pack(messages), status=1)
    assert "message skipped: column `cluster` has 0 bytes" in done.stderr
    assert {json.loads(line)["frame"] for line in done.stdout.splitlines()} == {1, 2}


def test_tail_ends_quietly_when_its_reader_has_gone(tpcd, results_file):
    reading, writing = os.pipe()
    os.close(reading)
    assert tpcd("tail", results_file, "--format", "json", stdout=writing).stderr == ""
    os.close(writing)


def test_tail_follows_and_records_a_node(tpcd, start_node, spawn, all_digits, expected, tmp_path):
    node = start_node()
    recording = tmp_path / "recording.tpc"
    recorder = spawn(tpcd.command("tail", node.output, "-o", recording, "--frames", 2))
    follower = spawn(tpcd.command("tail", node.output), stdout=subprocess.PIPE, text=True)
    node.wait_for(subscriptions=5)
    node.send(all_digits)
    for m in of_type(unpack(expected), "tracks"):
        line = f"run 1 frame {m['frame']}: 560 bins, {m['count']} tracks, 1 collision\n"
        assert follower.stdout.readline() == line
    follower.send_signal(signal.SIGINT)
    assert (follower.wait(PATIENCE_S), recorder.wait(PATIENCE_S)) == (0, 0)
    assert split(recording.read_bytes()) == split(expected)[:4]


def test_status_messages_do_not_put_off_tails_timeout(tpcd, sockets, spawn):
    nodes = sockets(zmq.XPUB)
    command = tpcd.command("tail", nodes.last_endpoint.decode(), "--timeout", 0.3)
    tail = spawn(command, stderr=subprocess.PIPE)

    def has_ended():
        nodes.send_multipart([b"status", pack([{"type": "status"}])])
        return tail.poll() is not None

    wait_for(has_ended)
    assert (tail.returncode, b"nothing from" in tail.stderr.read()) == (1, True)


def test_stats_prints_the_nodes_map(tpcd, start_node):
    node = start_node()
    node.send(empty_frame())
    stats = node.wait_for(messages_published=2, frames_mapped=1)
    shown = json.loads(tpcd("stats", node.stats_url, "--json").stdout)
    moving = [key for key in stats if "second" in key or key == "memory_bytes"]
    assert shown.keys() == stats.keys()
    for key in without(stats, *moving):
        assert shown[key] == pytest.approx(stats[key]), key
    table = [line.split() for line in tpcd("stats", node.stats_url).stdout.decode().splitlines()]
    assert ["frames_done", "1"] in table
    assert ["digits_repeated", "0"] in table


def test_stats_keeps_any_text_as_text(tpcd, sockets, spawn):
    reply = {'a"b\\': "line\nbreak \x1b[0m \u00b5", "list": [1, -2, {"x": None}, True]}
    server = sockets(zmq.REP)
    command = tpcd.command("stats", server.last_endpoint.decode(), "--json", "--timeout", 100)
    client = spawn(command, stdout=subprocess.PIPE)
    assert server.recv() == b"stats"
    server.send(msgpack.packb(reply))
    assert json.loads(client.stdout.read()) == reply
