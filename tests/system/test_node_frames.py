"""Every frame accounted for: rules and their counters, limits, the budget, and subscribers."""

import itertools
import signal

import msgpack
import pytest

from harness import PATIENCE_S, causes, receive, receive_bytes, wait_for
from messages import SECTORS, bulky_frame, digits, empty_frame, of_type, renumbered, split

SLOWLY = ["--threads", 1, "--lanes", 1]
MOST_FRAMES = 2000  # that a test sends while it waits for a node to fall behind
MIB = 1 << 20


def test_forty_frames_in_pairs_come_back_whole_with_the_defaults(start_node, frame, expected):
    node = start_node(frame_timeout=5, status_interval=1)
    subscriber = node.subscribe("tracks")
    for first in range(0, 40, 2):
        pair = zip(renumbered(frame, first), renumbered(frame, first + 1), strict=True)
        node.send(itertools.chain(*pair))
    tracks = msgpack.unpackb(split(expected)[1])
    assert receive(subscriber, 40) == [{**tracks, "frame": number} for number in range(40)]


def test_each_irregular_message_has_its_counter(start_node):
    node = start_node()
    node.send([digits(0), digits(0), digits(1, bins=7), digits(SECTORS), *empty_frame()[1:]])
    node.send(empty_frame())  # as after a sender's restart
    node.send([digits(5), *empty_frame(run=2)])
    stats = node.wait_for(frames_done=3)
    assert causes(stats, "rejected") == {"repeated": 1, "contradictory": 1, "malformed": 1}
    counts = ["frames_seen", "frames_repeated", "runs", "messages_held", "frames_open"]
    assert [stats[key] for key in counts] == [3, 1, 2, 1, 0]
    node.stop()
    assert "late or repeated" in node.log()


@pytest.mark.parametrize(
    ("keys", "cause"), [({"frame_timeout": 0.05}, "timeout"), ({"open_frames": 1}, "open_frames")]
)
def test_an_incomplete_frame_has_its_reason(start_node, keys, cause):
    node = start_node(**keys)
    node.send([digits(0, frame=0), digits(0, frame=1)])
    assert causes(node.wait_for(frames_incomplete=1), "incomplete").keys() == {cause}
    assert f"node.{next(iter(keys))}" in node.log()


def test_sectors_that_are_off_are_not_awaited(tpcd, start_node, frame):
    off = "--set=readout.sectors_off=3, 7-8"
    node = start_node(off)
    subscriber = node.subscribe()
    node.send(m for m in frame if m["sector"] != 7)
    results = receive_bytes(subscriber, 2)
    assert results == split(tpcd.reco(frame, off).stdout)
    clusters = msgpack.unpackb(results[0])
    assert clusters["missing"] == [3, 7, 8]
    assert clusters["count"] > 0
    assert not {3, 7, 8} & set(clusters["sector"])
    stats = node.stats()
    assert (stats["frames_done"], stats["messages_switched_off"]) == (1, 2)
    for bad in ["36", "4-3", "x", "0-35"]:
        assert "sectors_off" in tpcd("serve", f"--set=readout.sectors_off={bad}", status=2).stderr


def test_no_frame_waits_for_a_silent_sector_and_it_can_come_back(start_node):
    node = start_node()
    subscriber = node.subscribe("tracks")
    for number in range(30):
        node.send(empty_frame(number)[:-1])
    # Neither the timeout nor the limit of 16 open frames would let these out.
    assert [m["frame"] for m in receive(subscriber, 29)] == list(range(29))
    assert causes(node.stats(), "incomplete") == {"open_frames": 3, "silent_sector": 26}
    node.send([digits(SECTORS - 1, 29), *empty_frame(30)])
    assert [m["missing"] for m in receive(subscriber, 2)] == [[], []]
    assert node.stats()["alarms"] == {}


def test_past_a_limit_the_refusal_names_it_and_leaves_no_trace(start_node):
    def nested(depth):
        return [nested(depth - 1)] if depth else 0

    clusters = {**digits(0), "type": "clusters", "count": 2**26 + 1}
    beyond = [
        (digits(0, bins=65537), "`bins` is 65537, over the limit of 65536"),
        (digits(0, parts=65537), "`parts` is 65537, over the limit of 65536"),
        (digits(0, note=nested(32)), "nested deeper than the limit of 32"),
        (digits(0, note=[0] * (2**20 + 1)), "items are over the limit of 1048576"),
        (digits(0, **{f"key{i}": 0 for i in range(256)}), "over the limit of 256"),
        (clusters, "over the limit of 67108864"),
        (digits(0, data=bytes(2 * MIB)), "over the limit node.message_bytes"),
    ]
    node = start_node(message_bytes=2 * MIB)
    node.send(message for message, _ in beyond)
    stats = node.wait_for(messages_received=len(beyond))
    assert causes(stats, "rejected") == {"over_limit": len(beyond)}
    assert all(cause in node.log() for _, cause in beyond)
    memory = stats["memory_bytes"]
    assert (stats["frames_seen"], memory["frames"], memory["input_buffers"]) == (0, 0, 0)
    assert stats["sector_silence_seconds"] == [None] * SECTORS

    node.send([digits(0, bins=65536, parts=65536, note=nested(31))])
    assert node.wait_for(messages_received=len(beyond) + 1)["frames_open"] == 1
    node.send([bytes(4 * MIB + 1)])
    stats = node.wait_for(sender_disconnects=1, sender_connects=2)
    assert (stats["messages_received"], stats["senders_cut"]) == (len(beyond) + 1, 1)
    assert "ZeroMQ cut a sender off" in node.log()


def test_a_sender_that_leaves_is_not_counted_as_cut(tpcd, start_node):
    node = start_node()
    tpcd("sim", "--rate", 0, "--dndeta", 1, "--bins", 20, "--to", node.input)
    assert node.wait_for(sender_disconnects=1, frames_done=1)["senders_cut"] == 0


def test_a_flood_of_one_kind_of_line_does_not_silence_another(start_node):
    node = start_node(open_frames=1)
    node.send([*[b"junk"] * 200, digits(0, 0), digits(0, 1)])
    assert node.wait_for(frames_incomplete=1)["log_lines_suppressed"] > 0
    assert "lacks 35 of 36 sectors" in node.log()


def test_at_the_budget_senders_are_held_back_and_nothing_is_lost(start_node, frame):
    node = start_node(*SLOWLY, memory=96, queue_frames=1024)
    padded = [{**m, "padding": bytes(MIB // 4)} for m in frame]
    for sent in range(1, MOST_FRAMES):
        node.send(renumbered(padded, sent))
        stats = node.stats()
        assert stats["memory_bytes"]["frames"] < 96 * MIB
        if stats["paused_seconds"] > 0:
            break
    else:
        pytest.fail("the input never paused")
    assert node.wait_for(frames_done=sent)["frames_seen"] == sent


def test_frames_that_cannot_complete_do_not_deadlock_the_budget(start_node):
    node = start_node(memory=96, open_frames=1000)
    for number in range(30):
        node.send(bulky_frame(number, 4 * MIB)[:10] + bulky_frame(number, 8 * MIB)[10:20])
    node.send(empty_frame(30))
    stats = node.wait_for(frames_done=1)
    assert stats["incomplete_by_cause"]["memory"] > 0
    assert stats["memory_bytes"]["frames"] < 96 * MIB


def test_a_frame_over_the_budget_is_dropped_by_name_and_the_next_is_unharmed(start_node):
    node = start_node(memory=96)
    subscriber = node.subscribe()
    node.send([*bulky_frame(0, 120 * MIB), *empty_frame(1)])
    dropped, _, tracks = receive(subscriber, 3)
    assert "too large for the limit node.memory of 96 MiB" in dropped["reason"]
    assert (dropped["frame"], tracks["frame"], tracks["missing"]) == (0, 1, [])
    assert causes(node.stats(), "dropped") == {"too_large": 1}


def test_shedding_drops_whole_frames_and_tells_subscribers(start_node, frame):
    node = start_node(*SLOWLY, shed=True, queue_frames=1, output_messages=3 * MOST_FRAMES)
    subscriber = node.subscribe()
    for sent in range(1, MOST_FRAMES):
        node.send(renumbered(frame, sent))
        if node.stats()["frames_dropped"] >= 3:
            break
    stats = node.wait_for(frames_published=sent)
    assert causes(stats, "dropped").keys() == {"shed"}
    assert (stats["frames_incomplete"], stats["paused_seconds"]) == (0, 0)
    results = receive(subscriber, stats["messages_published"])
    ends = of_type(results, "tracks") + of_type(results, "dropped")
    assert sorted(m["frame"] for m in ends) == list(range(1, sent + 1))


def test_the_status_says_that_a_node_is_alive_and_what_it_has_published(start_node):
    node = start_node(status_interval=0.1)
    for number in [0, 1, 2, 7]:
        node.send(empty_frame(number))
    node.wait_for(frames_published=4)
    first, second = receive(node.subscribe("status"), 2)
    assert second["sequence"] == first["sequence"] + 1
    assert (second["published"], second["frames_done"]) == ([[1, 0, 2], [1, 7, 7]], 4)


def given_clusters(number, count):
    """A frame that takes little work, and has a large result."""
    zeros = dict.fromkeys(["pad", "time", "qmax", "qtot"], bytes(4 * count))
    columns = {"sector": bytes(count), "row": bytes(count), **zeros}
    return {**digits(0, number), "type": "clusters", "count": count, **columns}


def test_a_stalled_subscriber_cannot_take_the_budget(start_node):
    node = start_node(memory=96, output_messages=100000)
    node.subscribe("clusters", rcvhwm=1, rcvbuf=4096)
    healthy = node.subscribe("clusters")
    for number in range(MOST_FRAMES):
        node.send([given_clusters(number, 40000)])
        assert receive(healthy, 1)[0]["frame"] == number
        stats = node.stats()
        assert stats["memory_bytes"]["output"] < 96 * MIB
        if stats["subscribers_cut"]:
            break
    assert wait_for(lambda: node.stats()["memory_bytes"]["output"] < 8 * MIB)


def test_a_lossless_node_holds_senders_back_while_its_archiver_is_away(start_node):
    node = start_node(lossless=True)
    node.subscribe("status")
    for first in [0, 10]:
        for number in range(first, first + 10):
            node.send(empty_frame(number))
        stats = node.wait_for(frames_waiting=2, input_paused=True)
        assert stats["frames_seen"] < first + 10
        assert "archiver_away" in stats["alarms"]
        archiver = node.subscribe()
        assert [m["frame"] for m in receive(archiver, 20)] == [first + i // 2 for i in range(20)]
        node.wait_for(frames_published=first + 10)  # or the node keeps the last for the next one
        archiver.close()
        wait_for(lambda: node.stats()["subscriptions"] == 1)


def test_a_lossless_node_waits_for_a_stalled_archiver_even_when_told_to_stop(start_node):
    node = start_node(lossless=True)
    archiver = node.subscribe(rcvhwm=1, rcvbuf=65536)
    for sent in range(1, MOST_FRAMES):
        node.send([given_clusters(sent, 40000)])
        if node.wait_for(frames_done=sent)["frames_waiting"] == 2:
            break
    node.process.send_signal(signal.SIGTERM)
    assert [m["frame"] for m in receive(archiver, 2 * sent)] == [
        1 + i // 2 for i in range(2 * sent)
    ]
    assert node.process.wait(PATIENCE_S) == 0


def test_a_lossless_node_that_stops_alone_says_what_is_lost(start_node):
    node = start_node(lossless=True)
    node.send(empty_frame())
    node.wait_for(frames_waiting=1)
    node.exit_status = 1
    node.stop()
    assert "the archiver has not taken the last results: 1 frames" in node.log()


def test_settings_that_cannot_work_are_refused(tpcd):
    ports = [f"--{name}=tcp://127.0.0.1:*" for name in ["input", "output", "stats"]]
    serve = ["serve", *ports, "--backend=cpu"]
    assert "exclude" in tpcd(*serve, "--set=node.shed=1", "--set=node.lossless=1", status=2).stderr
    assert "an idle node needs" in tpcd(*serve, "--set=node.memory=1", status=1).stderr
    assert "cannot record" in tpcd(*serve, "--set=record.folder=/dev/null", status=1).stderr
    assert "HOST:PORT" in tpcd(*serve, "--http=127.0.0.1:70000", status=1).stderr
    assert "needs both" in tpcd(*serve, "--set=security.key=node.key", status=1).stderr
