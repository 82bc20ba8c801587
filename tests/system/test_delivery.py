"""Nothing vanishes between a sender and a subscriber while every program succeeds."""

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import zmq

from harness import PATIENCE_S, causes, receive, wait_for
from messages import SECTORS, bulky_frame, digits, empty_frame, pack, unpack

MIB = 1 << 20
LOCAL_ADDRESS = 1  # in a row of the kernel's table of TCP sockets


@pytest.fixture(params=["tcp", "ipc"])
def address(request, tmp_path):
    return "tcp://127.0.0.1:*" if request.param == "tcp" else f"ipc://{tmp_path}/socket"


def stays(process, seconds=0.3):
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(seconds)


def whole_frames(subscriber, count):
    return [m["frame"] for m in receive(subscriber, count) if not m["missing"]]


@pytest.mark.parametrize("reads", [True, False])
def test_a_sender_succeeds_only_once_it_is_read(tpcd, sockets, spawn, tmp_path, address, reads):
    path = tmp_path / "in.tpc"
    path.write_bytes(pack(bulky_frame(0, 32768)))  # which the kernel's buffers can hold
    pull = sockets(zmq.PULL, bind=address, rcvhwm=1)
    command = tpcd.command("replay", path, "--to", pull.last_endpoint.decode())
    replay = spawn(command, stderr=subprocess.PIPE, text=True)
    first = pull.recv()
    stays(replay)
    if reads:
        assert first + pack(pull.recv() for _ in range(SECTORS - 1)) == path.read_bytes()
    else:
        pull.close(linger=0)
    log = replay.communicate(timeout=PATIENCE_S)[1]
    assert (replay.returncode, "may not have been read" in log) == (not reads, not reads)


@pytest.mark.parametrize("more", [0, 1])
def test_a_receiver_may_leave_once_it_has_read_everything(tpcd, sockets, spawn, more):
    pull, data = sockets(zmq.PULL), pack([digits(0), digits(1, data=bytes(800))])
    url = pull.last_endpoint.decode()
    replay = spawn(tpcd.command("replay", "-", "--to", url), stdin=subprocess.PIPE)
    replay.stdin.write(data)
    replay.stdin.flush()
    assert pull.recv() + pull.recv() == data
    first = {row[LOCAL_ADDRESS] for row in sockets_of(replay.pid, "tcp")}
    pull.close()
    successor = wait_for(lambda: rebound(sockets, url))
    # What is sent before the sender sees the close is rightly in doubt.
    wait_for(lambda: {row[LOCAL_ADDRESS] for row in sockets_of(replay.pid, "tcp")} - first)
    replay.communicate(more * data, PATIENCE_S)
    assert replay.returncode == 0
    assert pack(successor.recv() for _ in range(2 * more)) == more * data


def rebound(sockets, url):
    with contextlib.suppress(zmq.ZMQError):
        return sockets(zmq.PULL, bind=url)
    return None


def test_a_sender_that_is_interrupted_while_held_back_fails(tpcd, sockets, spawn):
    pull = sockets(zmq.PULL, rcvhwm=1)
    sim = ["sim", "--rate", 0, "--dndeta", 5, "--bins", 560, "--to", pull.last_endpoint.decode()]
    sender = spawn(tpcd.command(*sim), stderr=subprocess.PIPE, text=True)
    pull.recv()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        sender.send_signal(signal_number)
    assert "interrupted" in sender.communicate(timeout=PATIENCE_S)[1]
    assert sender.returncode == 1


def test_a_plain_sender_that_hangs_up_on_a_full_node_is_counted(start_node, sockets, tmp_path):
    node = start_node("--input", f"ipc://{tmp_path}/in", lossless=True)
    node.send(m for number in range(12) for m in empty_frame(number))
    node.wait_for(input_paused=True, frames_waiting=2)
    node.sender.close(linger=-1)
    wait_for(lambda: not sockets_of(os.getpid(), "unix"))
    archiver = node.subscribe("tracks")
    stats = node.wait_for(sender_disconnects=1)
    assert stats["bytes_unread"] > 0
    assert "hung up while it was held back" in node.log()
    assert receive(archiver, 1)


def sockets_of(pid, table):
    """The process's connected sockets of one of the kernel's tables, as rows of words."""
    inodes = set()
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            inodes.add(os.readlink(path).removeprefix("socket:[").removesuffix("]"))
    rows = [line.split() for line in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()]
    inode, state, connected = (6, 5, "03") if table == "unix" else (9, 3, "01")
    return [row for row in rows[1:] if row[inode] in inodes and row[state] == connected]


@pytest.mark.parametrize("first_share", [1, 30])
def test_holding_unequal_senders_back_breaks_no_frame(start_node, sockets, first_share):
    node = start_node(lossless=True, open_frames=4)
    senders = [sockets(zmq.PUSH, node.input, sndhwm=0) for _ in range(2)]
    node.wait_for(sender_connects=3)
    for number in range(150):
        for message in empty_frame(number):
            senders[message["sector"] >= first_share].send(pack([message]))
    node.wait_for(input_paused=True)
    assert whole_frames(node.subscribe("tracks"), 150) == list(range(150))
    assert node.stats()["messages_rejected"] == 0


def test_a_frame_that_no_sender_is_completing_still_closes(start_node):
    node = start_node(senders=2, open_frames=2)
    node.send(digits(0, number) for number in range(3))
    assert causes(node.wait_for(frames_incomplete=1), "incomplete") == {"open_frames": 1}


def limited(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


def test_720_senders_fit_1024_descriptors(start_node, sockets):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    node = start_node(senders=720, io_threads=3, process=limited(1024, 1024))
    subscriber = node.subscribe("tracks")
    for link in range(720):
        sockets(zmq.PUSH, node.input).send(pack([digits(link // 20, part=link % 20, parts=20)]))
    assert whole_frames(subscriber, 1) == [0]
    assert node.stats()["clients_turned_away"] == 0


def test_clients_beyond_the_descriptors_are_turned_away(start_node, tmp_path):
    node = start_node("--stats", f"ipc://{tmp_path}/stats", process=limited(64, 128))
    node.send(empty_frame())
    node.wait_for(frames_done=1)
    clients = [socket.socket(socket.AF_UNIX) for _ in range(150)]
    for client in clients:
        client.connect(f"{tmp_path}/stats")
    node.wait_for(clients_turned_away=150 - 128)
    assert "the limit of 128 descriptors" in node.log()
    node.send(empty_frame(1))
    node.wait_for(frames_done=2)
    for client in clients:
        client.close()


def test_a_stop_finishes_what_waits_in_the_kernel(start_node, address):
    node = start_node("--input", address, lossless=True)
    node.send(m for number in range(20) for m in empty_frame(number))
    assert node.wait_for(input_paused=True)["frames_seen"] < 20
    node.process.terminate()
    wait_for(lambda: "stopping" in node.log())
    archiver = node.sockets(zmq.SUB, node.output, subscribe=b"tracks")
    assert whole_frames(archiver, 20) == list(range(20))


def test_a_stop_that_leaves_input_unread_fails_with_its_size(start_node):
    node = start_node(lossless=True)
    node.send(m for number in range(20) for m in empty_frame(number))
    node.wait_for(input_paused=True)
    node.exit_status = 1
    node.process.send_signal(signal.SIGINT)
    node.process.terminate()
    wait_for(lambda: "dropping" in node.log())
    node.sockets(zmq.SUB, node.output, subscribe=b"tracks")
    assert node.process.wait(PATIENCE_S) == 1
    assert "the stop lost data: 0 bytes" not in node.log()
    assert "bytes of input were left unread" in node.log()


@pytest.mark.parametrize("reads", [True, False])
def test_a_lossless_node_stays_until_its_archiver_has_read(start_node, address, reads):
    node = start_node("--output", address, lossless=True)
    archiver = node.subscribe("tracks", rcvhwm=1)
    node.send(m for number in range(12) for m in empty_frame(number))
    node.wait_for(frames_published=12)
    node.process.terminate()
    stays(node.process)
    if reads:
        assert whole_frames(archiver, 12) == list(range(12))
    else:
        archiver.close(linger=0)
    node.exit_status = int(not reads)
    assert node.process.wait(PATIENCE_S) == node.exit_status
    assert ("1 subscribers had not read" in node.log()) != reads


@pytest.mark.parametrize("shape", ["many frames", "one frame"])
def test_the_budget_holds_for_the_smallest_messages(start_node, monkeypatch, shape):
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=0")
    budget = start_node().stats()["memory_bytes"]["resident"] // MIB + 24
    node = start_node(memory=budget, open_frames=65536)
    for i in range(4000):
        if shape == "one frame":
            node.send([digits(i % SECTORS, part=i // SECTORS, parts=65536)])
        else:
            node.send([digits(0, i)])
        stats = node.stats()  # so that ZeroMQ reads each into a buffer of its own
    assert stats["messages_received"] > 3000
    assert stats["memory_bytes"]["resident"] < budget * MIB
    node.exit_status = -signal.SIGKILL
    node.stop(signal.SIGKILL)


def test_a_subscriber_has_the_kernel_probe_its_node(tpcd, start_node, spawn):
    node = start_node()
    tail = spawn(tpcd.command("tail", node.output))
    node.wait_for(subscriptions=4)
    keepalive_timer = "02:"
    wait_for(lambda: sockets_of(tail.pid, "tcp")[0][5].startswith(keepalive_timer))


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_names_and_ipv6_addresses_work_on_both_ends(tpcd, start_node, host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("this machine has no IPv6")
    node = start_node(*(f"--{name}=tcp://{host}:*" for name in ["input", "output", "stats"]))
    ports = [url.rpartition(":")[2] for url in (node.input, node.stats_url)]
    tpcd("replay", "-", "--to", f"tcp://{host}:{ports[0]}", input=pack(empty_frame()))
    node.wait_for(frames_done=1)
    assert json.loads(tpcd("stats", f"tcp://{host}:{ports[1]}", "--json").stdout)["frames_done"]


def test_a_recording_outlives_the_reader_of_the_listing(tpcd, results_file, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    tpcd("tail", results_file, results_file, "-o", tmp_path / "copy.tpc", stdout=writing)
    os.close(writing)
    assert (tmp_path / "copy.tpc").read_bytes() == 2 * results_file.read_bytes()


def test_archivers_can_take_turns_in_full_flow(tpcd, start_node, spawn, tmp_path):
    node, source, frames = start_node(lossless=True), tmp_path / "in.tpc", set()
    source.write_bytes(pack(empty_frame()))
    replay = spawn(tpcd.command("replay", source, "--loop", 0, "--to", node.input))
    for turn in range(3):
        path = tmp_path / f"{turn}.tpc"
        tail = spawn(tpcd.command("tail", node.output, "-o", path), stdout=subprocess.DEVNULL)
        node.wait_for(frames_published=len(frames) + 30)
        tail.terminate()
        assert tail.wait(PATIENCE_S) == 0
        frames |= {m["frame"] for m in unpack(path.read_bytes()) if m["type"] == "tracks"}
    assert frames >= set(range(node.stats()["frames_published"]))
    replay.kill()
    node.exit_status = -signal.SIGKILL
    node.stop(signal.SIGKILL)


def test_an_archiver_that_leaves_with_its_frame_has_had_it(start_node):
    """On one CPU, it often leaves before the node has returned from sending."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        node = start_node(
            "--set=detector.sides=1", "--set=detector.sectors_per_side=1", lossless=True
        )
        for number in range(60):
            archiver = node.subscribe("tracks")
            node.send([digits(0, number)])
            assert receive(archiver, 1)[0]["frame"] == number
            archiver.close()
            wait_for(lambda: node.stats()["subscriptions"] == 0)
    finally:
        os.sched_setaffinity(0, cpus)
