"""Reading and writing, held to what msgpack and the tpcd program make of the same bytes."""

import io
import lzma
import mmap
import os
import pickle
import resource

import msgpack
import numpy as np
import pytest

import tpcd
from support import ROOT, assert_equal_results, assert_equal_tables, program


def unpacked(path):
    with path.open("rb") as file:
        return list(msgpack.Unpacker(file))


def packed(path, messages):
    path.write_bytes(b"".join(map(msgpack.packb, messages)))
    return path


def test_every_column_is_a_view_of_the_file(results_file, results):
    for message in unpacked(results_file):
        frame = results[message["frame"]]
        columns = dict(getattr(frame, message["type"]))
        if message["type"] == "tracks":
            columns |= {f"collision_{k}": v for k, v in dict(frame.collisions).items()}
            columns |= {f"kink_{k}": v for k, v in dict(frame.kinks).items()}
            columns |= {f"v0_{k}": v for k, v in dict(frame.v0s).items()}
            columns |= {f"kink_{k}": v for k, v in dict(frame.kinks).items()}
        theirs = {key: value for key, value in message.items() if isinstance(value, bytes)}
        assert {name: values.tobytes() for name, values in columns.items()} == theirs
        for values in columns.values():
            assert not values.flags.writeable
            while isinstance(values, np.ndarray):
                values = values.base
            assert isinstance(values.obj, mmap.mmap)


def test_parts_are_joined(parts_file, results):
    assert all(message["parts"] > 1 for message in unpacked(parts_file))
    for ours, theirs in zip(tpcd.read(parts_file), results, strict=True):
        assert_equal_results(ours, theirs)


def test_a_lost_part_costs_its_table_and_is_marked(parts_file, results, tmp_path):
    first, *others = tpcd.read(packed(tmp_path / "lost.tpc", unpacked(parts_file)[1:]))
    assert (first.lost, first.incomplete, "clusters" in first) == (["clusters"], True, False)
    assert_equal_tables(first.tracks, results[0].tracks)
    with pytest.raises(tpcd.AbsentError, match="some parts of clusters were lost"):
        first.cluster_positions()
    assert [frame.incomplete for frame in others] == [False, False]


@pytest.mark.parametrize("kind", ["clusters", "packed", "tracks"])
def test_a_written_frame_keeps_the_mark_of_a_lost_part(kind, digits_file, tmp_path):
    path, again = tmp_path / "parts.tpc", tmp_path / "again.tpc"
    keys = ["--set=node.part_bytes=16384", "--set=output.messages=clusters,packed,tracks"]
    program("reco", digits_file, "-o", path, "--backend", "cpu", *keys)
    messages = unpacked(path)
    messages.remove(next(m for m in messages if m["type"] == kind))
    tpcd.write(again, tpcd.read(packed(tmp_path / "lost.tpc", messages)))
    assert [frame.lost for frame in tpcd.read(again)] == [[kind], [], []]
    kept = [
        [m for m in ms if (m["type"], m["frame"]) == (kind, 0)]
        for ms in (messages, unpacked(again))
    ]
    assert kept[0] == kept[1]


def test_packed_frames_and_those_that_lack_a_part_can_be_pickled(digits_file, tmp_path):
    path = tmp_path / "parts.tpc"
    keys = ["--set=node.part_bytes=16384", "--set=output.messages=packed"]
    program("reco", digits_file, "-o", path, "--backend", "cpu", *keys)
    frames = list(tpcd.read(packed(tmp_path / "lost.tpc", unpacked(path)[1:])))
    copies = pickle.loads(pickle.dumps(frames))
    assert copies[0].lost == ["packed"]
    assert_equal_tables(copies[1].clusters, frames[1].clusters)


def test_streams_read_as_files_do(results_file, results):
    with lzma.open(io.BytesIO(lzma.compress(results_file.read_bytes(), preset=0))) as stream:
        for ours, theirs in zip(tpcd.read(stream), results, strict=True):
            assert_equal_results(ours, theirs)


def test_frames_may_be_interleaved_or_repeated(digits_file, results_file, inputs, tmp_path):
    by_sector = sorted(unpacked(digits_file), key=lambda message: -message.get("sector", 0))
    frames = tpcd.read(packed(tmp_path / "by-sector.tpc", by_sector))
    for ours, theirs in zip(frames, inputs, strict=True):
        assert ours.digits.sectors == list(range(36))
        assert np.array_equal(ours.digits[7], theirs.digits[7])
    tracks = [message for message in unpacked(results_file) if message["type"] == "tracks"]
    twice = tpcd.read(packed(tmp_path / "twice.tpc", tracks * 2))
    assert [frame.number for frame in twice] == [0, 1, 2, 0, 1, 2]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def empty_digits(frame, sector):
    header = {"type": "digits", "version": 1, "run": 1, "frame": frame, "bins": 9}
    return msgpack.packb(header | {"sector": sector, "data": None})


def test_a_stream_ordered_by_sector_gives_whole_frames_or_an_error(monkeypatch):
    data = b"".join(empty_digits(frame, sector) for sector in range(36) for frame in range(9))
    frames = list(tpcd.read(io.BytesIO(data)))
    assert [(f.number, f.digits.sectors) for f in frames] == [(n, [*range(36)]) for n in range(9)]
    assert len(frames[8].digits[35]) == 0
    monkeypatch.setattr("tpcd._assembly.REMEMBERED_FRAMES", 2)
    for stream in (Pipe(data), io.BytesIO(data)):
        with pytest.raises(tpcd.FormatError, match="more of run 1 frame 0 comes after"):
            list(tpcd.read(stream))


def test_results_that_a_stream_tears_apart_are_an_error(results_file):
    messages = [m | {"frame": n} for m in unpacked(results_file)[:2] for n in range(6)]
    with pytest.raises(tpcd.FormatError, match="more of run 1 frame 0 comes after"):
        list(tpcd.read(io.BytesIO(b"".join(map(msgpack.packb, messages)))))


def test_a_stream_in_order_is_not_held_and_may_repeat_its_frames():
    data = b"".join(empty_digits(frame, sector) for frame in range(200) for sector in range(36))
    stream = io.BytesIO(data * 2)
    frames = tpcd.read(stream)
    assert next(frames).number == 0
    assert stream.tell() < len(data)
    assert [frame.number for frame in frames] == [*range(1, 200), *range(200)]


def test_several_sources_are_read_as_if_joined(parts_file, results, tmp_path):
    messages = unpacked(parts_file)
    paths = [packed(tmp_path / f"{i}.tpc", messages[i : i + 3]) for i in range(0, len(messages), 3)]
    for frames in (tpcd.read(paths), tpcd.read(io.BytesIO(paths[0].read_bytes()), *paths[1:])):
        for ours, theirs in zip(frames, results, strict=True):
            assert_equal_results(ours, theirs)
    assert len(list(tpcd.messages(paths))) == len(messages)
    paths[1].write_bytes(b"text")
    with pytest.raises(tpcd.FormatError, match="3.tpc: byte 0"):
        list(tpcd.read(paths))


def test_a_long_recording_takes_few_descriptors(tmp_path):
    paths = [tmp_path / f"{frame}.tpc" for frame in range(600)]
    for frame, path in enumerate(paths):
        path.write_bytes(
            msgpack.packb(msgpack.unpackb(empty_digits(frame, 0)) | {"data": bytes(8)})
        )
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 300, limits[1]))
    try:
        assert [frame.number for frame in tpcd.read(paths)] == list(range(600))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_triggers_are_read_and_written(results_file, results, tmp_path):
    assert len(results[0].triggers) == 0
    clusters, tracks, *_ = unpacked(results_file)
    columns = {"time": "<f4", "orbit": "<u4", "crossing": "<i2", "kind": "u1"}
    tracks["triggers"] = 2
    tracks |= {f"trigger_{k}": np.array([1, 4], kind).tobytes() for k, kind in columns.items()}
    (frame,) = tpcd.read(packed(tmp_path / "in.tpc", [clusters, tracks]))
    assert {k: v.tolist() for k, v in dict(frame.triggers).items()} == {k: [1, 4] for k in columns}
    tpcd.write(tmp_path / "out.tpc", frame)
    assert unpacked(tmp_path / "out.tpc") == [clusters, tracks]


def test_marks_are_passed_on_and_unknown_things_ignored(results_file, tmp_path):
    clusters, tracks, second, *_ = unpacked(results_file)
    news = {"missing": [3], "stitched": False, "later": {1: [b"x"] * 999}, "start_ns": None}
    dropped = {key: second[key] for key in ("version", "run", "frame", "bins")}
    dropped |= {"type": "dropped", "reason": "no memory"}
    path = packed(tmp_path / "in.tpc", [clusters, {"type": "news"}, tracks | news, dropped])
    for _ in range(2):
        first, second = tpcd.read(path)
        assert (first.missing, first.incomplete, first.stitched) == ([3], True, False)
        assert (second.dropped, second.incomplete) == ("no memory", True)
        with pytest.raises(tpcd.AbsentError, match=r"frame 1 has no tracks.*no memory"):
            len(second.tracks)
        tpcd.write(path, tpcd.read(path))


@pytest.mark.parametrize("source", [lambda path: path, lambda path: io.BytesIO(path.read_bytes())])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "`version` is 2"),
        ({"encoding": "zip"}, "unknown `encoding`"),
        ({"count": 1}, "`count` is 1"),
        ({"qpt": b"123"}, "`qpt` has 3 bytes"),
        ({"qpt": b"1234"}, "`qpt` has the shape"),
        ({"qpt": None}, "`qpt` is absent"),
        ({"cluster": b""}, "`cluster` has 0 values"),
        ({"bins": 7}, "`bins` differs"),
        ({"part": 1}, "`part` is 1"),
        ({"conditions": {"sides": 3}}, "`sides` is 3"),
        ({"type": 5}, "no `type`"),
    ],
)
def test_a_bad_message_is_named(change, cause, source, results_file, tmp_path):
    *good, last = unpacked(results_file)
    offset = packed(tmp_path / "good.tpc", good).stat().st_size
    frames = tpcd.read(source(packed(tmp_path / "bad.tpc", [*good, last | change])))
    assert ["tracks" in next(frames) for _ in range(3)] == [True, True, False]
    with pytest.raises(tpcd.FormatError, match=f"byte {offset}: .*{cause}"):
        next(frames)


def test_cut_foreign_and_damaged_files_give_only_format_errors(results_file, tmp_path):
    data, path = results_file.read_bytes(), tmp_path / "bad.tpc"
    for content, cause in [(data[:-9], "end inside a message"), (b"run,frame\n", "not a tpcd")]:
        path.write_bytes(content)
        for source in (path, io.BytesIO(content)):
            with pytest.raises(tpcd.FormatError, match=cause):
                list(tpcd.read(source))
    path.write_bytes(b"")
    assert list(tpcd.read(path)) == []

    rng, refused = np.random.default_rng(1), 0
    for _ in range(300):
        damaged = np.frombuffer(data[: len(data) // 2], np.uint8).copy()
        damaged[rng.integers(0, 300, 2)] = rng.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        try:
            list(tpcd.read(path))
        except tpcd.FormatError as error:
            refused += "end inside" not in str(error)
    assert refused > 100


def test_stored_files_of_the_first_release_open():
    (digits, *_), (results, *_) = (
        tpcd.read(ROOT / "tests" / "data" / name) for name in ("digits-v1.tpc", "results-v1.tpc")
    )
    assert sum(len(digits.digits[sector]) for sector in digits.digits.sectors) > 0
    assert len(tpcd.columns(results)["dca_xy"]) == len(results.tracks) > 0


def test_written_digits_and_truth_are_the_simulators(digits_file, inputs, tmp_path):
    def rebuilt(frame):
        sectors = frame.digits.sectors[::-1]
        records = [frame.digits[sector] for sector in sectors]
        every = np.concatenate(records)
        digits = tpcd.Digits(
            sector=np.repeat(sectors, [len(own) for own in records]),
            row=every["row"].tolist(),
            pad=every["pad"].astype(float),
            time=every["time"],
            charge=every["charge"] / tpcd.CHARGE_UNIT,
            labels=np.concatenate([frame.digits.labels(sector) for sector in sectors]),
            bins=frame.bins,
        )
        return tpcd.Frame(
            run=frame.run,
            number=frame.number,
            digits=digits,
            true_particles=tpcd.TrueParticles(**frame.true_particles),
            true_collisions=tpcd.TrueCollisions(**frame.true_collisions),
        )

    tpcd.write(tmp_path / "ours.tpc", map(rebuilt, inputs))
    assert unpacked(tmp_path / "ours.tpc") == unpacked(digits_file)


def test_written_results_are_the_programs(results_file, results, tmp_path, monkeypatch):
    path = tmp_path / "ours.tpc"
    tpcd.write(path, results)
    assert unpacked(path) == unpacked(results_file)

    monkeypatch.setattr("tpcd._encoding.PART_BYTES", 5000)
    tpcd.write(path, results)
    assert all(message["parts"] > 3 for message in unpacked(path))
    for ours, theirs in zip(tpcd.read(path), results, strict=True):
        assert_equal_results(ours, theirs)
    assert program("tail", path).stdout == program("tail", results_file).stdout


def test_another_programs_tracks_are_completed_for_tpcd(results, tmp_path):
    frame, path = results[0], tmp_path / "theirs.tpc"
    names = ["alpha", "x", "y", "z", "snp", "tgl", "qpt", "time0", "first_cluster", "cluster"]
    tracks = tpcd.Tracks(**{name: frame.tracks[name].tolist() for name in names})
    tpcd.write(
        path,
        tpcd.Frame(bins=560, tracks=tracks, clusters=frame.clusters, conditions=frame.conditions),
    )
    assert len(program("tail", path, "--format", "json").stdout.splitlines()) == len(tracks)
    (back,) = tpcd.read(path)
    assert np.array_equal(back.tracks.sides, frame.tracks.sides)
    owner = back.cluster_tracks()
    assert all(c in tracks.clusters_of(owner[c]) for c in np.flatnonzero(owner >= 0))
    assert np.count_nonzero(owner >= 0) == len(set(tracks.cluster))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pad": [1, 2048]}, "`pad` holds 2048"),
        ({"row": [1, 1.5]}, "not a whole number"),
        ({"time": [1, -1]}, "`time` holds -1"),
        ({"time": [1, 100]}, "`time` holds 100, outside 0 to 99"),
        ({"sector": 36}, "`sector` holds 36"),
        ({"charge": [1, 4096]}, "charge"),
        ({"charge": [1, np.nan]}, "not finite"),
        ({"row": [1, 2, 3]}, "not of one length"),
        ({"labels": [1]}, "`labels` has the shape"),
    ],
)
def test_digits_that_would_wrap_round_are_refused(change, cause):
    good = {"sector": 0, "row": 1, "pad": [1, 2], "time": 5, "charge": 9.5, "bins": 100}
    assert tpcd.Digits(**good)[0].tolist() == [(5, 1, 1, 152), (5, 1, 2, 152)]
    with pytest.raises(tpcd.FormatError, match=cause):
        tpcd.Digits(**good | change)


def test_a_failed_write_leaves_the_old_file(results, tmp_path):
    path = tmp_path / "old.tpc"
    path.write_bytes(b"old")
    few = tpcd.Clusters(**{name: values[:5] for name, values in dict(results[0].clusters).items()})
    with pytest.raises(tpcd.FormatError, match="of only 5"):
        tpcd.write(path, [results[0], tpcd.Frame(bins=9, tracks=results[0].tracks, clusters=few)])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
