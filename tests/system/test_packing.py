"""The packed format against its specification, its stored files, and what packing is for."""

import hashlib
import struct

import numpy as np
import pytest

from harness import ROOT
from messages import CLUSTER_COLUMNS, column, pack, unpack
from packed_decoder import decode, xxh32

PACKED = "--set=output.messages=packed"
STORED = {  # the start of the SHA-256 of each file's columns
    "exact": "bb6fea53a905b11a",
    "fine": "3f25b91b1436771c",
    "coarse": "149ad9a9032b0185",
}


def stored(precision):
    return unpack((ROOT / "tests" / "data" / f"packed-{precision}-v1.tpc").read_bytes())[0]


def packed(tpcd, messages, precision, *keys):
    done = tpcd.reco(messages, PACKED, f"--set=packing.precision={precision}", *keys)
    return unpack(done.stdout)[0]


def unpacked(tpcd, message):
    return unpack(tpcd("unpack", "-", "-o", "-", input=pack([message])).stdout)[0]


def columns(clusters):
    return {name: clusters[name] for name in CLUSTER_COLUMNS}


def with_blocks(message, **keys):
    """Changed, under a checksum that holds."""
    changed = message | keys
    return changed | {"checksum": xxh32(changed["blocks"], xxh32(changed["model"]))}


@pytest.mark.parametrize("precision", STORED)
def test_stored_files_give_their_clusters_here_and_by_the_specification(tpcd, precision):
    message, seen = stored(precision), set()
    found = columns(unpacked(tpcd, message))
    assert hashlib.sha256(b"".join(found.values())).hexdigest()[:16] == STORED[precision]
    assert decode(message, seen) == found
    links = {("link", link) for link in (0, 1, 2, 7, 8, 9, 10, 13, 15)}
    assert seen >= {"verbatim", ("time", 62), ("sigma_pad", 0), ("flags", 16), *links}


def test_what_is_packed_today_follows_the_specification(tpcd):
    message = packed(tpcd, [stored("exact")], "coarse")
    assert decode(message, set()) == columns(unpacked(tpcd, message))


@pytest.mark.parametrize("precision", ["fine", "coarse"])
def test_packing_again_loses_nothing_more_and_needs_no_tracks(tpcd, frame, precision):
    once = packed(tpcd, frame, precision)
    blind = packed(tpcd, frame, precision, "--set=tracker.min_clusters=256", "--set=field.bz=0")
    assert len(blind["data"]) > 1.03 * len(once["data"])
    for other in (blind, packed(tpcd, [once], precision)):
        assert columns(unpacked(tpcd, other)) == columns(unpacked(tpcd, once))


@pytest.mark.parametrize(("precision", "bits"), [("exact", 56), ("fine", 33), ("coarse", 23)])
def test_a_cluster_takes_few_bits(tpcd, frame, precision, bits):
    message = packed(tpcd, frame, precision)
    assert 8 * len(message["data"]) < bits * message["count"]


def test_a_curling_electron_is_predicted_or_else_dropped_and_counted(tpcd, expected, rng):
    def with_loose(pad):
        """They lie after all tracks."""
        clusters, n = unpack(expected)[0], len(pad)
        added = {"sector": 3, "row": 40, "pad": pad, "time": 600 + 3.0 * np.arange(n), "flags": 0}
        added |= {"qmax": 30, "qtot": 90, "sigma_pad": 0.5, "sigma_time": 0.75}
        for name, kind in CLUSTER_COLUMNS.items():
            clusters[name] += np.broadcast_to(added[name], n).astype(kind).tobytes()
        return [clusters | {"count": clusters["count"] + n, "bins": 2200}]

    streak, scattered = with_loose(rng.normal(30, 0.2, 500)), with_loose(rng.uniform(0, 80, 500))
    sizes = [len(packed(tpcd, given, "fine")["data"]) for given in (streak, scattered)]
    assert 8 * (sizes[1] - sizes[0]) > 4 * 500
    for given, least, most in ((streak, 0, 0), (scattered, 475, 500)):
        message = packed(tpcd, given, "fine", "--set=packing.drop_loopers=true")
        assert message["count"] + message["loopers_dropped"] == given[0]["count"]
        assert least <= np.sum(column(unpacked(tpcd, message), "time") >= 600) <= most


def test_dropping_takes_the_clusters_of_soft_tracks_and_of_no_others(tpcd):
    clusters, message, tracks = unpack(
        tpcd.reco(
            [stored("exact")],
            "--set=output.messages=clusters,packed,tracks",
            "--set=packing.precision=exact",
            "--set=packing.drop_loopers=true",
        ).stdout
    )

    def places(m):
        return [*zip(*(column(m, name) for name in ("sector", "row", "pad", "time")), strict=True)]

    left = set(places(unpacked(tpcd, message)))
    kept = np.array([place in left for place in places(clusters)])
    owner = column(tracks, "best_track")
    owned = owner < tracks["count"]
    soft = abs(column(tracks, "qpt"))[owner[owned]] > 20
    assert 10 < soft.sum() < len(soft)
    assert np.array_equal(kept[owned], ~soft)


def test_a_claim_of_too_many_clusters_is_refused_before_it_costs_memory(tpcd):
    blocks = 2**26 // 2**14 + 1
    entries = struct.pack("<4I", 0, 2**14, 0, xxh32(b"")) * blocks
    message = with_blocks(stored("fine"), count=blocks * 2**14, blocks=entries, data=b"")
    done = tpcd("unpack", "-", "-o", "-", input=pack([message]), status=1)
    assert str(2**26) in done.stderr


def test_nonsense_under_a_sound_checksum_is_damage_too(tpcd):
    message = stored("fine")
    sector, clusters, size, _ = struct.unpack_from("<4I", message["blocks"])
    data = message["data"][: size - 4] + message["data"][size:]
    entries = struct.pack("<4I", sector, clusters, size - 4, xxh32(data[: size - 4]))
    found = unpacked(tpcd, with_blocks(message, data=data, blocks=entries + message["blocks"][16:]))
    assert (found["count"], found["missing"]) == (message["count"] - clusters, [sector])
    cut = with_blocks(message, model=message["model"][:-1])
    assert "`model`" in tpcd("unpack", "-", "-o", "-", input=pack([cut]), status=1).stderr
