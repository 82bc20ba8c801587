"""Senders that keep their frames, and the archiver that gives them receipts."""

import re
import signal
import subprocess

import msgpack
import numpy as np
import pytest
import zmq

from harness import ANY_PORT, PATIENCE_S, wait_for
from messages import SECTORS, bulky_frame, empty_frame, of_type, pack, renumbered, split, unpack

WHOLE, INCOMPLETE, DROPPED, AGAIN = range(4)


@pytest.fixture
def start_archiver(tpcd, spawn, tmp_path):
    def start(urls, *arguments, name="archive.tpc", receipts=ANY_PORT):
        command = ["tail", *urls, "-o", tmp_path / name, "--receipts", receipts, *arguments]
        tail = spawn(tpcd.command(*command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        tail.receipts = re.search(r"receipts at (\S+)", tail.stderr.readline().decode())[1]
        tail.path = tmp_path / name
        return tail

    return start


@pytest.fixture
def start_sender(tpcd, spawn, tmp_path_factory):
    def start(messages, urls, receipts, *arguments):
        path = tmp_path_factory.mktemp("share") / "share.tpc"
        path.write_bytes(pack(messages))
        command = ["replay", path, *(f"--to={url}" for url in urls), "--archiver", receipts]
        return spawn(tpcd.command(*command, *arguments), stderr=subprocess.PIPE, text=True)

    return start


def ends_with(status, process):
    log = process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == status, log
    return log


def test_too_few_frames_in_flight_for_stitching_get_one_warning(
    start_node, start_archiver, start_sender
):
    one_sector = ["--set=detector.sides=1", "--set=detector.sectors_per_side=1"]
    node = start_node("--set=frames.stitch=true", *one_sector, lossless=True, frame_timeout=0.1)
    tail = start_archiver([node.output])
    messages = [empty_frame(number, bins=120)[0] for number in range(9)]
    ends_with(0, start_sender(messages, [node.input], tail.receipts))
    assert node.log().count("an --in-flight of 7 or more") == 1


def publisher(sockets):
    """A node's output, by hand."""
    socket = sockets(zmq.XPUB)
    return socket, socket.last_endpoint.decode()


def publish(socket, messages):
    for message in messages:
        socket.send_multipart([message["type"].encode(), pack([message])])


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_node_loses_no_frame(
    tpcd, start_node, start_archiver, start_sender, frame, victim
):
    nodes = [start_node("--threads", 1, lossless=True) for _ in range(2)]
    tail = start_archiver([node.output for node in nodes])
    messages = [m for number in range(24) for m in renumbered(frame, number)]
    senders = [
        start_sender(share, [node.input for node in nodes], tail.receipts, "--fps", 30)
        for share in ([m for m in messages if (m["sector"] < 5) == few] for few in (True, False))
    ]
    nodes[victim].wait_for(frames_published=2)
    nodes[victim].exit_status = -signal.SIGKILL
    nodes[victim].stop(signal.SIGKILL)
    for sender in senders:
        ends_with(0, sender)
    assert sorted(split(tail.path.read_bytes())) == sorted(split(tpcd.reco(messages).stdout))


def test_frames_that_a_node_had_read_go_to_the_other(
    start_node, start_archiver, start_sender, sockets
):
    node, doomed = start_node(lossless=True), sockets(zmq.PULL)
    tail = start_archiver([node.output])
    messages = [m for number in range(4) for m in empty_frame(number)]
    sender = start_sender(messages, [node.input, doomed.last_endpoint.decode()], tail.receipts)
    assert {msgpack.unpackb(doomed.recv())["frame"] for _ in range(2 * SECTORS)} == {1, 3}
    assert sender.poll() is None
    doomed.close()
    assert "sent again 2 times" in ends_with(0, sender)
    tracks = of_type(unpack(tail.path.read_bytes()), "tracks")
    assert sorted((m["frame"], m["missing"]) for m in tracks) == [(n, []) for n in range(4)]


def test_no_sender_gets_ahead_of_the_frames_in_flight(start_node, start_archiver, start_sender):
    node = start_node(lossless=True)
    tail = start_archiver([node.output])
    frames = [empty_frame(number) for number in range(30)]
    leader = start_sender([f[0] for f in frames], [node.input], tail.receipts, "--in-flight", 3)
    node.wait_for(frames_open=3)
    laggard = start_sender([m for f in frames for m in f[1:]], [node.input], tail.receipts)
    while (stats := node.stats())["frames_done"] < 30:
        assert stats["frames_open"] <= 4
    assert "again" not in ends_with(0, leader) + ends_with(0, laggard)


def test_a_new_archiver_gets_what_the_old_one_did_not_store(
    start_node, start_archiver, start_sender, sockets
):
    node = start_node(lossless=True)
    thief = node.subscribe("tracks")
    first = start_archiver([publisher(sockets)[1]])
    sender = start_sender(empty_frame(), [node.input], first.receipts)
    thief.recv_multipart()
    thief.close()
    wait_for(lambda: node.stats()["subscriptions"] == 0)
    first.kill()
    first.wait()
    second = start_archiver([node.output], name="second.tpc", receipts=first.receipts)
    ends_with(0, sender)
    assert [m["type"] for m in unpack(second.path.read_bytes())] == ["clusters", "tracks"]


def test_a_frame_with_no_verdict_is_sent_again_and_then_given_up(
    start_archiver, start_sender, sockets
):
    pull, tail = sockets(zmq.PULL), start_archiver([publisher(sockets)[1]])
    url = pull.last_endpoint.decode()
    sender = start_sender(empty_frame(), [url], tail.receipts, "--patience", 0.1)
    assert pack(pull.recv() for _ in range(4 * SECTORS)) == 4 * pack(empty_frame())
    assert "the archiver has no whole result for 1 frames" in ends_with(1, sender)


def test_what_cannot_be_kept_is_refused(tpcd, start_node, start_archiver, start_sender):
    node = start_node()
    tail = start_archiver([node.output])
    sender = start_sender(bulky_frame(7, 2 << 20), [node.input], tail.receipts, "--keep", 1)
    assert "frame 7 does not fit the 1 MiB of --keep" in ends_with(1, sender)
    options = ["--to", node.input, "--timeout", 0.2]
    log = tpcd("sim", *options, "--archiver", node.stats_url, "--timeout", 1, status=1).stderr
    assert "no archiver gives receipts" in log
    assert "need --archiver" in tpcd("sim", *options, "--keep", 1, status=1).stderr
    assert "needs nodes and -o" in tpcd("tail", "--receipts", ANY_PORT, status=2).stderr
    tail.path.write_bytes(b"earlier")
    assert "exists" in tpcd("tail", "-o", tail.path, "--receipts", ANY_PORT, status=1).stderr


def test_a_result_that_is_not_whole_waits_for_a_better_one(tpcd, start_archiver, sockets):
    def result(number, lacking=0):
        return unpack(tpcd.reco(empty_frame(number)[lacking:]).stdout)

    def dropped(number):
        return [{**empty_frame(number)[0], "type": "dropped", "reason": "no room"}]

    node, url = publisher(sockets)
    tail = start_archiver([url], "--gap-wait", 3600)
    receipts = sockets(zmq.SUB, tail.receipts, subscribe=b"")
    node.recv()
    story = [
        (result(0, 5), AGAIN, False),
        (result(0), WHOLE, True),
        (result(0, 9), WHOLE, False),
        (result(1, 2), AGAIN, False),
        (result(1, 2), INCOMPLETE, True),
        (result(2, 2), INCOMPLETE, True),
        (result(3)[1:], AGAIN, False),
        (result(3), WHOLE, True),
        (dropped(4), AGAIN, False),
        (dropped(4), DROPPED, True),
        (result(5, 2), AGAIN, True),  # at the end
    ]
    publish(node, [m for messages, _, _ in story for m in messages])

    def final_receipt():
        receipt = msgpack.unpackb(receipts.recv_multipart()[1])
        return receipt["sequence"] >= len(story) and receipt

    receipt = wait_for(final_receipt)
    verdicts = zip(np.frombuffer(receipt["frames"], "<u8"), receipt["verdicts"], strict=True)
    told = [(messages[0]["frame"], verdict) for messages, verdict, _ in story]
    assert list(verdicts)[: len(story)] == told
    tail.terminate()
    ends_with(0, tail)
    stored = [m for messages, _, is_stored in story if is_stored for m in messages]
    assert unpack(tail.path.read_bytes()) == stored


def test_a_frame_that_stays_incomplete_is_archived_so(start_node, start_archiver, start_sender):
    node = start_node(lossless=True, frame_timeout=0.2)
    tail = start_archiver([node.output], "--gap-wait", 0.1)
    sender = start_sender(empty_frame()[:1], [node.input], tail.receipts)
    assert "1 frames were archived with sectors missing" in ends_with(0, sender)
    assert unpack(tail.path.read_bytes())[1]["missing"] == list(range(1, SECTORS))


def test_a_sender_that_is_late_completes_the_frames_that_wait(
    start_node, start_archiver, start_sender
):
    node = start_node(lossless=True, frame_timeout=0.5)
    tail = start_archiver([node.output], "--gap-wait", 3600)
    early = start_sender(empty_frame()[:1], [node.input], tail.receipts)
    node.wait_for(frames_incomplete=1, messages_rejected=1)
    late = start_sender(empty_frame()[1:], [node.input], tail.receipts)
    ends_with(0, early)
    ends_with(0, late)
    assert [m["missing"] for m in unpack(tail.path.read_bytes())] == [[], []]


def test_a_sender_that_is_too_late_fails(start_node, start_archiver, start_sender):
    node = start_node(lossless=True, frame_timeout=0.1)
    tail = start_archiver([node.output], "--gap-wait", 0.1)
    ends_with(0, start_sender(empty_frame()[:1], [node.input], tail.receipts))
    wait_for(lambda: node.stats()["messages_held"] == 0)
    late = start_sender(empty_frame()[1:2], [node.input], tail.receipts, "--patience", 0.1)
    assert "no whole result for 1 frames" in ends_with(1, late)


def test_a_number_that_is_used_twice_is_archived_twice(start_node, start_archiver, start_sender):
    node = start_node(lossless=True)
    tail = start_archiver([node.output])
    messages = [m for bins in (100, 200, 300) for m in empty_frame(0, bins=bins)]
    ends_with(0, start_sender(messages, [node.input], tail.receipts))
    assert [m["bins"] for m in unpack(tail.path.read_bytes())[::2]] == [100, 200, 300]


def test_tail_passes_on_once_what_two_nodes_publish(tpcd, sockets, spawn, tmp_path):
    same, other = (unpack(tpcd.reco(empty_frame(0, bins=bins)).stdout) for bins in (100, 200))
    nodes = [publisher(sockets) for _ in range(2)]
    path = tmp_path / "gathered.tpc"
    command = tpcd.command("tail", *(url for _, url in nodes), "-o", path, "--frames", 3)
    tail = spawn(command, stderr=subprocess.PIPE, text=True)
    for node, _ in nodes:
        node.recv()
    publish(nodes[0][0], same + same)
    wait_for(lambda: path.stat().st_size >= len(pack(same + same)))
    publish(nodes[1][0], same + other)
    assert "2 messages came from two nodes" in ends_with(0, tail)
    assert [m["bins"] for m in unpack(path.read_bytes())] == [100] * 4 + [200] * 2


def test_a_file_that_gives_no_result_is_not_reported_as_archived(
    tpcd, start_node, start_archiver, start_sender
):
    node = start_node(lossless=True)
    tail = start_archiver([node.output])
    tracks = of_type(unpack(tpcd.reco(empty_frame()).stdout), "tracks")
    cause = "holds no digits and no clusters"
    assert cause in ends_with(1, start_sender(tracks, [node.input], tail.receipts))
    assert cause in tpcd("replay", "-", "--to", node.input, input=pack(tracks)).stderr
