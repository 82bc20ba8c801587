"""Several nodes: dealing, gathering, top, and shares of a file."""

import os
import pty
import re
import signal
import subprocess

import pytest
import zmq

from harness import PATIENCE_S, receive, wait_for
from messages import SECTORS, bulky_frame, empty_frame, pack, split, unpack


def to(*urls):
    return [word for url in urls for word in ("--to", url)]


def test_two_senders_deal_runs_of_whole_frames_alike(tpcd, start_node):
    nodes = [start_node(senders=2) for _ in range(3)]
    subscribers = [node.subscribe("tracks") for node in nodes]
    for half in [slice(18), slice(18, None)]:
        data = pack(m for number in range(12) for m in empty_frame(number)[half])
        tpcd("replay", "-", *to(*(node.input for node in nodes)), "--deal", 2, input=data)
    for k, subscriber in enumerate(subscribers):
        results = [(m["frame"], m["missing"]) for m in receive(subscriber, 4)]
        assert results == [(2 * k + i, []) for i in (0, 1, 6, 7)]


def test_sim_deals_and_tail_gathers(tpcd, start_node, spawn, tmp_path):
    nodes = [start_node(status_interval=0.1) for _ in range(2)]
    path = tmp_path / "gathered.tpc"
    command = tpcd.command("tail", *(node.output for node in nodes), "-o", path, "--frames", 4)
    tail = spawn(command, stderr=subprocess.PIPE)
    for node in nodes:
        node.wait_for(subscriptions=1)
    sim = ["sim", "--system", "pp", "--bins", 40, "--frames", 4]
    tpcd(*sim, *to(*(node.input for node in nodes)))
    assert b"gap" not in tail.communicate(timeout=PATIENCE_S)[1]
    assert [node.stats()["frames_done"] for node in nodes] == [2, 2]
    alone = tpcd.reco([tpcd(*sim, "-o", "-").stdout]).stdout
    assert sorted(split(path.read_bytes())) == sorted(split(alone))


@pytest.mark.parametrize("fault", ["ends", "hangs"])
def test_a_nodes_share_goes_to_the_other_until_it_returns(tpcd, start_node, spawn, tmp_path, fault):
    steady, failing = start_node(), start_node()
    subscriber = steady.subscribe("tracks")
    path = tmp_path / "frame.tpc"
    path.write_bytes(pack(empty_frame()))
    urls = to(steady.input, failing.input)
    spawn(tpcd.command("replay", path, "--loop", 0, "--fps", 20, *urls))

    def parities():
        """Of the steady node's next frames."""
        return {m["frame"] % 2 for m in receive(subscriber, 4)}

    failing.wait_for(frames_done=1)
    if fault == "ends":
        failing.stop()
    else:
        failing.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: parities() == {0, 1})
    if fault == "ends":
        failing = start_node("--input", failing.input)
    else:
        failing.process.send_signal(signal.SIGCONT)
    wait_for(lambda: parities() == {0})
    failing.wait_for(frames_done=failing.stats()["frames_done"] + 1)


def test_a_node_that_takes_nothing_is_passed_over_with_its_frame(tpcd, start_node, sockets):
    node = start_node()
    subscriber = node.subscribe("tracks")
    stuck = sockets(zmq.PULL, rcvhwm=1, rcvbuf=4096)
    data = pack(m for number in range(4) for m in bulky_frame(number, 16 << 20))
    urls = to(node.input, stuck.last_endpoint.decode())
    assert "takes nothing" in tpcd("replay", "-", *urls, "--patience", 2, input=data).stderr
    assert [(m["frame"], m["missing"]) for m in receive(subscriber, 4)] == [
        (number, []) for number in range(4)
    ]


def test_tail_names_gaps_and_not_disorder(tpcd):
    numbers = [(1, 5), (1, 3), (1, 4), (2, 0), (1, 12), (1, 8), (2, 2), (1, 6)]
    data = pack(empty_frame(frame, run=run)[0] for run, frame in numbers)
    gaps = re.findall("gap: (.*)", tpcd("tail", "-", input=data).stderr)
    assert sorted(gaps) == ["run 1 frame 7", "run 1 frames 9 to 11", "run 2 frame 1"]


@pytest.mark.parametrize(
    ("numbers", "gaps"),
    [
        ([0, 1, 2, 3, 4, 5, 0, 1, 4, 5], ["frames 2 to 3"]),
        ([0, 1, 2, 3, 0, 1, 5], ["frames 2 to 4"]),
        ([0, 1, 2, 0, 1, 2, 0, 2], ["frame 1"]),
        ([0, 1, 2, 3, 0, 2, 1, 3, 4], []),
        ([0, 1, 2, 3, 4, 2, 5, 6], []),
    ],
)
def test_tail_names_gaps_among_numbers_that_come_again(tpcd, numbers, gaps):
    data = tpcd.reco(m for number in numbers for m in empty_frame(number)).stdout
    assert re.findall("gap: run 1 (.*)", tpcd("tail", "-", input=data).stderr) == gaps


def test_a_live_tail_names_a_gap_while_it_runs(tpcd, start_node, spawn):
    node = start_node()
    tail = spawn(tpcd.command("tail", node.output, "--gap-wait", 0.1), stderr=subprocess.PIPE)
    node.wait_for(subscriptions=4)
    node.send([*empty_frame(0), *empty_frame(2)])
    tail.stderr.readline()
    assert tail.stderr.readline() == b"tpcd: warning: gap: run 1 frame 1\n"


def test_top_shows_nodes_side_by_side_and_their_alarms(tpcd, start_node, sockets, frame):
    busy, waiting = start_node(), start_node(lossless=True)
    busy.send(frame)
    busy.wait_for(frames_done=1)
    table = tpcd("top", busy.stats_url, waiting.stats_url, "--timeout", 100).stdout.decode()
    assert table.startswith(f"ALARM {waiting.stats_url}: archiver_away: ")
    assert re.search(r"^frames done +1 +0$", table, re.MULTILINE)
    assert re.search(rf"occupancy by sector +[1-9.]{{{SECTORS}}} .* on {busy.stats_url}\n", table)
    mute = sockets(zmq.ROUTER).last_endpoint.decode()
    assert b"no answer" in tpcd("top", mute, "--timeout", 0.1, status=1).stdout


def test_top_follows_a_node_in_a_terminal_until_q(tpcd, start_node, spawn):
    node = start_node(lossless=True)
    ours, theirs = pty.openpty()
    command = tpcd.command("top", node.stats_url, "--interval", 0.1, "--timeout", 100)
    top = spawn(command, stdin=theirs, stdout=theirs, env={**os.environ, "TERM": "vt100"})
    os.close(theirs)
    shown = b""
    while b"archiver_away" not in shown:
        shown += os.read(ours, 4096)
    os.write(ours, b"q")
    assert top.wait(PATIENCE_S) == 0
    os.close(ours)


@pytest.mark.parametrize("shares", [1, 3, 7])
def test_shares_are_ranges_that_join_to_the_whole(tpcd, tmp_path, shares):
    order = [9, 2, 3, 7, 4]
    path = tmp_path / "by-sector.tpc"
    path.write_bytes(pack(empty_frame(n)[s] for s in range(SECTORS) for n in order))
    parts = []
    for k in range(shares):
        output = tmp_path / f"{k}.tpc"
        tpcd("reco", path, "-o", output, "--backend=cpu", f"--share={k}/{shares}")
        parts.append(output.read_bytes())
    assert b"".join(parts) == tpcd("reco", path, "-o", "-", "--backend=cpu").stdout
    assert {len(unpack(part)) // 2 for part in parts} <= {5 // shares, -(-5 // shares)}


def test_a_share_that_makes_no_sense_is_refused(tpcd):
    for share in ["2/2", "1", "0/0", "-1/2"]:
        assert "K/N" in tpcd.reco([], "--share", share, status=2).stderr
    assert "a regular file" in tpcd.reco(empty_frame(), "--share", "0/2", status=1).stderr
