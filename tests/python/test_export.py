import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

import tpcd
from support import ROOT, assert_equal_tables, program, run

TABLES = ("tracks", "clusters", "collisions", "v0s")


def read_back(path, table):
    if path.suffix == ".root":
        with uproot.open(path) as file:
            assert file[table].classname == "TTree"
            columns = file[table].arrays(library="np")
        return {k: v.astype(v.dtype.newbyteorder("=")) for k, v in columns.items()}
    columns = pq.read_table(path)
    plain = {name: columns[name].to_numpy() for name in columns.column_names}
    return {k: np.stack(v) if v.dtype == object and len(v) else v for k, v in plain.items()}


def expected(frames, table):
    rows = [tpcd.columns(frame, table) for frame in frames]
    return {name: np.concatenate([own[name] for own in rows]) for name in rows[0]}


def command(*arguments, **options):
    return run(sys.executable, "-m", "tpcd", "export", *arguments, **options)


@pytest.mark.parametrize(
    "names", [("a.parquet", "b.parquet", "c.parquet", "d.parquet"), ("a: b.root",) * 4]
)
def test_tables_read_back_equal(names, results, tmp_path, monkeypatch):
    monkeypatch.setattr("tpcd._export.BATCH_BYTES", 30000)
    results[1].missing, results[2].number = [4], 2**64 - 1
    paths = {table: tmp_path / name for table, name in zip(TABLES, names, strict=True)}
    counts = tpcd.export(results, **paths)
    for table, path in paths.items():
        assert_equal_tables(read_back(path, table), expected(results, table))
        assert counts[table] == sum(len(getattr(frame, table)) for frame in results)
    tracks = read_back(paths["tracks"], "tracks")
    assert np.array_equal(tracks["incomplete"], tracks["frame"] == 1)
    assert tracks["frame"].max() == 2**64 - 1
    assert tracks["pt"] == pytest.approx(1 / abs(tracks["qpt"]))
    assert {"run", "eta", "phi", "charge", "n_clusters", "dedx", "species"} < tracks.keys()


@pytest.mark.parametrize("name", ["a.parquet", "a.root"])
def test_empty_frames_give_an_empty_table_and_dropped_ones_a_warning(name, results, tmp_path):
    empty = tpcd.reconstruct(tpcd.Digits(sector=[], row=[], pad=[], time=[], charge=[], bins=9))
    with pytest.warns(UserWarning, match="no tracks, and so no rows: 1"):
        tpcd.export([empty, tpcd.Frame(bins=9, dropped="no memory")], tmp_path / name)
    columns = read_back(tmp_path / name, "tracks")
    assert {k: len(v) for k, v in columns.items()} == dict.fromkeys(tpcd.columns(results[0]), 0)


def test_a_failure_writes_nothing(inputs, results, tmp_path):
    path = tmp_path / "a.parquet"
    slim = tpcd.Tracks(**{k: v for k, v in dict(results[0].tracks).items() if k != "chi2"})
    for frames, paths, cause in [
        (inputs, {"tracks": path}, "no frame has tracks"),
        (results, {"tracks": path, "clusters": path}, "holds one table"),
        (results, {"tracks": path, "clusters": tmp_path / "a.csv"}, "must end in"),
        (tpcd.Frame(bins=9, tracks=slim), {"tracks": path}, "without conditions"),
        ([results[0], tpcd.Frame(bins=9, tracks=slim, conditions=results[0].conditions)],
         {"tracks": path}, "`chi2`"),
    ]:  # fmt: skip
        with pytest.raises(tpcd.Error, match=cause):
            tpcd.export(frames, **paths)
        assert list(tmp_path.iterdir()) == []


def test_the_command_line(results_file, results, tmp_path):
    path, data = tmp_path / "a.parquet", results_file.read_bytes()
    done = command(results_file, "-", "--tracks", path, input=data)
    assert done.stderr == f"tpcd: {2 * sum(len(frame.tracks) for frame in results)} tracks\n"
    assert_equal_tables(read_back(path, "tracks"), expected(results * 2, "tracks"))

    assert "end inside" in command("-", "--tracks", path, input=data[:-1], status=1).stderr
    assert "is also an input" in command(path, "--tracks", path, status=1).stderr
    assert "No such file" in command(tmp_path / "absent", "--tracks", path, status=1).stderr
    assert "give --tracks" in command(results_file, status=2).stderr
    assert_equal_tables(read_back(path, "tracks"), expected(results * 2, "tracks"))

    tpcd.write(
        tmp_path / "bare.tpc", tpcd.Frame(run=1, bins=9, tracks=tpcd.Tracks(**results[0].tracks))
    )
    command(tmp_path / "bare.tpc", "--tracks", path, "--set", "detector.preset=alice")
    assert_equal_tables(read_back(path, "tracks"), expected(results[:1], "tracks"))


def test_the_command_spares_what_its_configuration_names(results_file, tmp_path):
    pads, link, config = (tmp_path / name for name in ("pads.csv", "link.root", "node.ini"))
    text = "sector,row,pad,status\n3,10,35,dead\n"
    pads.write_text(text)
    link.symlink_to(pads)
    config.write_text("[calibration]\npads = pads.csv  # dead ones\n")
    for flags in (["--config", config], ["--set", f"calibration.pads={pads}"]):
        assert "also an input" in command(results_file, "--tracks", link, *flags, status=1).stderr
    with pads.open("rb") as stdin:
        assert "also an input" in command("-", "--tracks", link, stdin=stdin, status=1).stderr
    assert pads.read_text() == text


def test_it_spares_a_file_however_the_configuration_is_written(results_file, tmp_path):
    pads, link, config = (tmp_path / name for name in ("my pads.csv", "link.root", "node.ini"))
    pads.write_text("sector,row,pad,status\n3,10,35,dead\n")
    link.symlink_to(pads)
    config.write_text('calibration.pads = "my pads.csv"', "utf-16")
    done = command(results_file, "--tracks", link, "--config", config, status=1)
    assert "also an input" in done.stderr


MEASURE_MEMORY = """
import re, sys, tpcd
tpcd._export.BATCH_BYTES = tpcd._files.RELEASE_BYTES = 2**21
tpcd.export(tpcd.read(sys.argv[1]), clusters=sys.argv[2])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_memory_does_not_grow_with_the_file(results_file, tmp_path):
    data, path, peaks = results_file.read_bytes(), tmp_path / "long.tpc", []
    short, long = 10_000_000, 70_000_000
    for size in (short, long):
        path.write_bytes(data * (size // len(data)))
        done = run(sys.executable, "-c", MEASURE_MEMORY, path, tmp_path / "a.parquet")
        peaks.append(int(done.stdout) * 1024)
    assert peaks[1] - peaks[0] < (long - short) / 2
    for file in tmp_path.iterdir():
        file.unlink()


def test_the_tracks_of_two_releases_are_refused_with_a_remedy(results_file, tmp_path):
    older, again = ROOT / "tests/data/results-v1.tpc", tmp_path / "again.tpc"
    with pytest.raises(tpcd.FormatError, match="earlier ones lack, as when another release.*reco"):
        tpcd.export(tpcd.read([older, results_file]), tmp_path / "a.parquet")
    program("reco", older, "-o", again, "--backend", "cpu")
    assert tpcd.export(tpcd.read([again, results_file]), tmp_path / "a.parquet")["tracks"] > 0


def test_exported_kinks_name_the_tracks_that_meet_there(tmp_path):
    digits, results, out = (tmp_path / name for name in ("digits.tpc", "results.tpc", "all.root"))
    program("sim", "--rate", 0, "--dndeta", 300, "--bins", 520, "--decays", "-o", digits)
    program("reco", digits, "-o", results, "--backend", "cpu")
    command(results, "--tracks", out, "--kinks", out)
    tracks, kinks = read_back(out, "tracks"), read_back(out, "kinks")
    assert len(kinks["kink"]) >= 20
    radius = np.hypot(kinks["x"], kinks["y"])
    ends = np.hypot(tracks["outer_x"], tracks["outer_y"]), np.hypot(tracks["x"], tracks["y"])
    assert np.median(abs(ends[0][kinks["mother"]] - radius)) < 3
    assert np.median(abs(ends[1][kinks["daughter"]] - radius)) < 3
    assert np.median(kinks["qt"]) < 0.25
