import itertools
import re
import signal
import subprocess
import sys

import msgpack
import pytest
import zmq

from harness import ANY_PORT, PATIENCE_S, ROOT, manual, receive, receive_bytes, wait_for
from messages import SECTORS, digits, empty_frame, of_type, renumbered, split, unpack, without

SLOWLY = ["--threads", 1, "--lanes", 1]
MOST_FRAMES = 2000  # that a test sends while it waits for a node to fall behind


def frames_at_the_end(node):
    """Done, incomplete and dropped, from the last line of the log."""
    counts = re.search(r"stopped: frames (\d+) done, (\d+) incomplete, (\d+) dropped", node.log())
    return tuple(map(int, counts.groups()))


def test_the_readmes_subscriber_gets_tracks(start_node, spawn, frame, expected):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(code.splitlines()) <= 10
    node = start_node()
    reader = spawn([sys.executable, "-c", code, node.output], stdout=subprocess.PIPE, text=True)
    node.wait_for(subscriptions=1)
    node.send(frame)
    assert reader.stdout.readline().startswith(f"frame 0: {unpack(expected)[1]['count']} tracks")


def test_stats_count_what_went_through(start_node, all_digits, expected):
    node = start_node()
    node.send(all_digits)
    stats = node.wait_for(frames_done=3, messages_published=6)
    results = unpack(expected)
    known = {
        "backend": "cpu",
        "frames_done": 3,
        "frames_incomplete": 0,
        "frames_dropped": 0,
        "frames_open": 0,
        "frames_queued": 0,
        "frames_running": 0,
        "messages_received": 3 * SECTORS,
        "messages_rejected": 0,
        "bytes_received": sum(len(msgpack.packb(m)) for m in all_digits),
        "bytes_published": len(expected),
        "clusters": sum(m["count"] for m in of_type(results, "clusters")),
        "tracks": sum(m["count"] for m in of_type(results, "tracks")),
    }
    assert {key: stats[key] for key in known} == known
    assert stats["counters"]["digits"] == sum(len(m["data"]) // 8 for m in all_digits)
    assert [stage for stage, spent in stats["stage_seconds"].items() if spent == 0] == ["packing"]


def test_every_stats_key_is_documented(start_node):
    stats = start_node().stats()
    keys = {*stats, *(key for value in stats.values() if isinstance(value, dict) for key in value)}
    assert {key for key in keys if f"`{key}`" not in manual()} == set()


def test_the_stats_socket_survives_odd_clients(start_node, sockets):
    node = start_node()
    gone = sockets(zmq.REQ, node.stats_url)
    gone.send(b"stats")
    gone.close(linger=1000)
    dealer = sockets(zmq.DEALER, node.stats_url)
    dealer.send_multipart([b"x"] * 20)
    dealer.send_multipart([b"", b"weather"])
    assert "unknown request" in msgpack.unpackb(dealer.recv_multipart()[1])["error"]
    assert node.stats()["frames_done"] == 0


def test_bad_messages_are_refused_by_name_and_the_frame_is_unharmed(start_node, frame, expected):
    first, second = frame[:2]
    bad = [
        (b"\xdd\xff\x00\x00\x00", "not a MessagePack map"),
        (b"", "not a MessagePack map"),
        (b"\x81\xa1k\xdd\xff\x00\x00\x00", "cut short"),
        (msgpack.packb(second) + b"\0", "1 bytes follow the map"),
        (without(second, "type"), "no `type` key"),
        ({**second, "version": 2}, "`version` is 2"),
        ({**second, "encoding": "zs\ntpcd: \x1b"}, r'unknown `encoding` "zs\x0atpcd: \x1b"'),
        ({**second, "sector": SECTORS}, "`sector` is 36, and the detector has 36"),
        ({**second, "data": b"1234567"}, "`data` has 7 bytes"),
        ({**second, "bins": 561}, "sector 1: `bins` differs"),
        ({**second, "time0": float("nan")}, "`time0` is not a number"),
        (first, "sector 0: part 0 of 1 has come already"),
        (unpack(expected)[0], "clusters: `type` differs"),
    ]
    node = start_node()
    subscriber = node.subscribe()
    node.send([first, *(message for message, _ in bad), {"type": "weather"}])
    node.sender.send_multipart([b"digits", msgpack.packb(second)])
    node.send(frame[1:])
    assert receive_bytes(subscriber, 2) == split(expected)[:2]
    stats = node.stats()
    assert (stats["messages_rejected"], stats["messages_ignored"]) == (len(bad) + 1, 1)
    refusals = [line for line in node.log().splitlines() if "refused" in line]
    for line, cause in zip(refusals, [*(cause for _, cause in bad), "multipart"], strict=True):
        assert cause in line


def test_a_flood_of_bad_messages_is_counted_in_full_and_logged_in_part(start_node):
    node = start_node()
    node.send([b"junk"] * 2000)
    assert node.wait_for(messages_received=2000)["messages_rejected"] == 2000
    assert len(node.log().splitlines()) < 1000


def test_an_idle_frame_closes_with_what_it_has_and_a_straggler_is_refused(start_node):
    node = start_node(frame_timeout=0.05)
    subscriber = node.subscribe("tracks")
    node.send([digits(7)])
    assert receive(subscriber, 1)[0]["missing"] == [s for s in range(SECTORS) if s != 7]
    node.send([digits(8)])
    stats = node.wait_for(messages_rejected=1)
    assert (stats["frames_done"], stats["frames_incomplete"], stats["frames_open"]) == (0, 1, 0)


def test_frames_that_never_complete_do_not_wedge_the_node(start_node):
    node = start_node(open_frames=2)
    subscriber = node.subscribe("tracks")
    for number in range(4):
        node.send(empty_frame(number)[1:])
    node.send(empty_frame(4))
    results = [(m["frame"], m["missing"]) for m in receive(subscriber, 4)]
    assert results == [(0, [0]), (1, [0]), (2, [0]), (4, [])]
    assert node.stats()["frames_open"] == 1


def test_a_frame_does_not_wait_for_the_one_in_flight_beside_it(start_node, all_digits, expected):
    node = start_node()
    subscriber = node.subscribe()
    zero, one = all_digits[:SECTORS], all_digits[SECTORS : 2 * SECTORS]
    node.send([*itertools.chain(*zip(one, zero, strict=True))][:-1])
    assert receive_bytes(subscriber, 2) == split(expected)[2:4]
    node.send(zero[-1:])
    assert receive_bytes(subscriber, 2) == split(expected)[:2]


def test_several_senders_share_a_frame(start_node, sockets, frame, expected):
    node = start_node()
    subscriber = node.subscribe()
    for message in frame:
        sockets(zmq.PUSH, node.input).send(msgpack.packb(message))
    assert receive_bytes(subscriber, 2) == split(expected)[:2]


def test_a_full_queue_holds_the_sender_back_and_loses_nothing(start_node, frame):
    node = start_node(*SLOWLY, queue_frames=1, input_messages=1)
    for sent in range(1, MOST_FRAMES):
        node.send(renumbered(frame, sent))
        stats = node.stats()
        assert stats["frames_queued"] <= 1
        if stats["input_paused"] and stats["messages_received"] < sent * SECTORS:
            break
    else:
        pytest.fail("the input never paused")
    stats = node.wait_for(frames_done=sent)
    assert (stats["frames_incomplete"], stats["messages_received"]) == (0, sent * SECTORS)


def test_a_stalled_subscriber_stalls_no_other_and_no_shutdown(start_node, frame):
    node = start_node(output_messages=4)
    node.subscribe(rcvhwm=1, rcvbuf=4096)
    healthy = node.subscribe()
    frames_after_overrun = 0
    for number in range(MOST_FRAMES):
        node.send(renumbered(frame, number))
        assert [m["frame"] for m in receive(healthy, 2)] == [number, number]
        frames_after_overrun += node.stats()["subscriber_overruns"] > 0
        if frames_after_overrun == 3:
            break
    assert "a subscriber is too slow" in node.log()
    node.stop()
    assert frames_at_the_end(node) == (number + 1, 0, 0)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_frames_in_hand(start_node, all_digits, expected, signal_number):
    node = start_node(*SLOWLY, queue_frames=8)
    subscriber = node.subscribe()
    node.send(all_digits[:-1])
    node.wait_for(messages_received=len(all_digits) - 1)
    node.stop(signal_number)
    results = receive_bytes(subscriber, 6)
    assert results[:4] == split(expected)[:4]
    assert msgpack.unpackb(results[5])["missing"] == [SECTORS - 1]
    assert frames_at_the_end(node) == (2, 1, 0)


def test_a_second_signal_drops_the_queue_and_tells_subscribers(start_node, frame):
    node = start_node(*SLOWLY, queue_frames=1024, output_messages=3 * MOST_FRAMES)
    subscriber = node.subscribe()
    for sent in range(1, MOST_FRAMES):
        node.send(renumbered(frame, sent))
        if node.wait_for(messages_received=sent * SECTORS)["frames_queued"] >= 50:
            break
    else:
        pytest.fail("the queue never grew")
    # Held still, the node cannot empty its queue between the two.
    for signal_number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM):
        node.process.send_signal(signal_number)
    node.exit_status = 1
    node.stop(signal.SIGCONT)
    done, incomplete, dropped = frames_at_the_end(node)
    assert (done + dropped, incomplete) == (sent, 0)
    assert f"{dropped} frames dropped" in node.log()
    notices = of_type(receive(subscriber, 2 * done + dropped), "dropped")
    assert [m["frame"] for m in notices] == list(range(done + 1, sent + 1))
    assert "told twice to stop" in notices[0]["reason"]


def test_signals_in_full_flow_leave_every_message_whole(tpcd, start_node, spawn, digits_file):
    node = start_node()
    subscriber = node.subscribe(rcvhwm=0)
    replay = spawn(tpcd.command("replay", digits_file, "--to", node.input, "--loop", 0))
    results = []
    for _ in range(10):
        for process in (node.process, replay):
            process.send_signal(signal.SIGSTOP)
            process.send_signal(signal.SIGCONT)
        results += receive(subscriber, 1)
    node.process.terminate()
    node.exit_status = node.process.wait(PATIENCE_S)
    assert node.exit_status == ("bytes of input were left unread" in node.log())
    done, incomplete, dropped = frames_at_the_end(node)
    results += receive(subscriber, 2 * (done + incomplete) - len(results))
    assert [m["frame"] for m in results] == [i // 2 for i in range(len(results))]
    assert (dropped, incomplete <= 1) == (0, True)
    replay.terminate()
    assert replay.wait(PATIENCE_S) == 1


def test_subscriptions_are_counted_as_they_come_and_go(start_node):
    node = start_node()
    subscribers = [node.subscribe("tracks") for _ in range(2)]
    subscribers[0].close()
    assert wait_for(lambda: node.stats()["subscriptions"] == 1)


def test_an_address_that_cannot_be_bound_is_named(tpcd, start_node):
    taken = start_node().output
    causes = {taken: "Address already in use", "5551": "tcp://HOST:PORT"}
    causes["tcp://127.0.0.1:65536"] = "tcp://HOST:PORT"
    for url, cause in causes.items():
        done = tpcd("serve", "--input", ANY_PORT, "--output", url, "--stats", ANY_PORT, status=1)
        assert f"cannot bind {url}: " in done.stderr
        assert cause in done.stderr
