"""Packed clusters, and tracks without their lists."""

import io

import msgpack
import numpy as np
import pytest

import tpcd
from support import assert_equal_results, assert_equal_tables, program


def made(digits_file, *keys):
    flags = [f"--set={key}" for key in keys]
    return program("reco", digits_file, "-o", "-", "--backend", "cpu", "--share=0/3", *flags).stdout


def only_frame(data):
    (frame,) = tpcd.read(io.BytesIO(data))
    return frame


def written(frame):
    stream = io.BytesIO()
    tpcd.write(stream, frame)
    return stream.getvalue()


@pytest.fixture(scope="module")
def exact(digits_file):
    keys = ["packing.precision=exact", "node.part_bytes=16384"]
    return made(digits_file, "output.messages=packed,tracks", *keys)


def test_exact_clusters_come_back_and_stay_packed_when_written(exact, results):
    frame = only_frame(exact)
    assert (len(frame.packed), frame.packed.precision) == (len(results[0].clusters), "exact")
    assert_equal_tables(frame.clusters, results[0].clusters)
    assert np.array_equal(frame.cluster_tracks(), results[0].cluster_tracks())
    assert_equal_results(tpcd.reconstruct(frame, threads=1), results[0])
    frame.number = 5
    copy = written(frame)
    assert {m["type"] for m in tpcd.messages(io.BytesIO(copy))} == {"packed", "tracks"}
    assert only_frame(copy).number == 5
    assert_equal_tables(only_frame(copy).clusters, results[0].clusters)
    assert b"clusters_on_tracks" in program("qa", "-", input=copy).stdout


def test_the_library_packs_as_the_program_does(digits_file, inputs):
    frame = tpcd.reconstruct(inputs[0], settings={"output.messages": "packed"}, threads=1)
    stored = made(digits_file, "output.messages=packed")
    assert "tracks" not in frame
    assert frame.packed.nbytes == only_frame(stored).packed.nbytes
    plain = only_frame(program("unpack", "-", "-o", "-", input=stored).stdout)
    assert_equal_tables(frame.clusters, plain.clusters)


def test_damage_shows_before_anything_is_unpacked(exact, results):
    first, *rest = msgpack.Unpacker(io.BytesIO(exact))
    sector, clusters = np.frombuffer(first["blocks"], "<u4")[:2]
    first["data"] = bytes([first["data"][0] ^ 1]) + first["data"][1:]
    frame = only_frame(b"".join(map(msgpack.packb, [first, *rest])))
    assert frame.missing == [sector]
    assert (frame.packed.damaged_blocks, frame.packed.lost_clusters) == (1, clusters)
    assert len(frame.clusters) == len(results[0].clusters) - clusters
    with pytest.raises(tpcd.AbsentError, match="lists do not hold"):
        frame.cluster_positions(0)
    with pytest.raises(tpcd.FormatError, match="`codec` is 99"):
        only_frame(msgpack.packb(first | {"codec": 99}))


def test_tracks_without_lists_keep_their_physics(digits_file, results):
    frame = only_frame(made(digits_file, "output.cluster_lists=false", "node.part_bytes=16384"))
    for copy in (frame, only_frame(written(frame))):
        rows = tpcd.columns(copy)
        assert np.array_equal(rows.pop("cluster_count"), results[0].tracks.n_clusters)
        assert_equal_tables(rows, tpcd.columns(results[0]))
    with pytest.raises(tpcd.AbsentError, match=r"output\.cluster_lists"):
        frame.tracks.clusters_of(0)
    with pytest.warns(UserWarning, match="no cluster is given a track"):
        assert (frame.cluster_tracks() == -1).all()
