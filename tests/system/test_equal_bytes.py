"""Results depend on the set of digits and the configuration, and on nothing else."""

import numpy as np
import pytest

from harness import receive_bytes
from messages import (
    CLUSTER_COLUMNS,
    TRACK_COLUMNS,
    column,
    in_parts,
    of_type,
    pack,
    shuffled,
    split,
    unpack,
    without,
)

LANE_FLAGS = {8: {"avx2", "fma"}, 16: {"avx512f"}}
SMALL_PARTS = "--set=node.part_bytes=16384"


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_any_thread_count(tpcd, all_digits, expected, threads):
    assert tpcd.reco(all_digits, "--threads", threads).stdout == expected


@pytest.mark.parametrize("lanes", LANE_FLAGS)
def test_any_lane_width(tpcd, all_digits, expected, lanes):
    with open("/proc/cpuinfo") as cpuinfo:
        if not LANE_FLAGS[lanes] <= set(cpuinfo.read().split()):
            assert "lanes" in tpcd.reco([], "--lanes", lanes, status=1).stderr
            pytest.skip(f"this CPU has no {lanes} lanes")
    done = tpcd.reco(all_digits, "--lanes", lanes)
    assert f"{lanes} lanes" in done.stderr
    assert done.stdout == expected


@pytest.mark.parametrize("parts", [1, 5])
def test_any_order_of_digits_and_split_into_parts(tpcd, all_digits, expected, rng, parts):
    pieces = [piece for message in all_digits for piece in in_parts(message, parts, rng)]
    assert tpcd.reco(pieces).stdout == expected


def test_any_order_of_messages_across_frames(tpcd, all_digits, expected, rng):
    pieces = shuffled([p for message in all_digits for p in in_parts(message, 3, rng)], rng)
    assert sorted(split(tpcd.reco(pieces).stdout)) == sorted(split(expected))


def test_any_order_of_keys_and_any_unknown_ones(tpcd, all_digits, expected):
    extra = {"note": {"deep": [[[1.5, None]]]}, "encoding": "plain", "part": 0, "parts": 1}
    messages = [dict(reversed({**m, **extra}.items())) for m in all_digits]
    messages.insert(7, {"type": "weather", "version": 99})
    assert tpcd.reco(messages).stdout == expected


def test_serve_publishes_what_reco_writes(start_node, all_digits, expected, rng):
    node = start_node()
    subscriber = node.subscribe()
    node.send(piece for message in all_digits for piece in in_parts(message, 2, rng))
    assert pack(receive_bytes(subscriber, 6)) == expected


def test_several_frames_in_flight_keep_their_order(tpcd_strict, start_node, all_digits, expected):
    assert tpcd_strict.reco(all_digits, "--backend", "cuda").stdout == expected
    node = start_node("--backend", "cuda", program=tpcd_strict)
    subscriber = node.subscribe()
    node.send(all_digits)
    assert pack(receive_bytes(subscriber, 6)) == expected


def test_results_as_input_give_themselves(tpcd, expected):
    assert tpcd.reco([expected]).stdout == expected


def test_clusters_in_any_order_and_in_parts(tpcd, expected, rng):
    clusters = unpack(expected)[0]
    pieces = [
        {
            **clusters,
            **{name: column(clusters, name)[chosen].tobytes() for name in CLUSTER_COLUMNS},
            "count": len(chosen),
            "part": part,
            "parts": 3,
        }
        for part, chosen in enumerate(np.array_split(rng.permutation(clusters["count"]), 3))
    ]
    assert split(tpcd.reco(reversed(pieces)).stdout) == split(expected)[:2]


def test_large_results_go_in_parts_that_join_to_the_whole(tpcd, frame, expected):
    data = tpcd.reco(frame, SMALL_PARTS).stdout
    assert max(map(len, split(data))) <= 16384
    for whole, known in zip(unpack(expected)[:2], [CLUSTER_COLUMNS, TRACK_COLUMNS], strict=True):
        columns = {*known, *(key for key, value in whole.items() if isinstance(value, bytes))}
        counts = {"count", "collisions", "kinks", "v0s"} & whole.keys()
        parts = of_type(unpack(data), whole["type"])
        assert len(parts) > 1
        assert [(p["part"], p["parts"]) for p in parts] == [
            (i, len(parts)) for i in range(len(parts))
        ]
        assert all(sum(p[count] for p in parts) == whole[count] for count in counts)
        for name in (name for name in columns if not name.startswith("first_")):
            assert b"".join(p[name] for p in parts) == whole[name], name
        for part in parts:
            assert without(part, "part", "parts", *counts, *columns) == without(
                whole, *counts, *columns
            )

    starts = [column(p, "first_cluster") for p in of_type(unpack(data), "tracks")]
    assert all(start[0] == 0 for start in starts)
    lengths = np.concatenate([np.diff(start) for start in starts])
    assert np.array_equal(lengths, np.diff(column(unpack(expected)[1], "first_cluster")))
    assert split(tpcd.reco([data]).stdout) == split(expected)[:2]
