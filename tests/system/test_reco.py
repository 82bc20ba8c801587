import os
import pty
import resource
import subprocess

import numpy as np
import pytest

from harness import PATIENCE_S
from messages import (
    CLUSTER_COLUMNS,
    SECTORS,
    TRACK_COLUMNS,
    column,
    digits,
    empty_frame,
    of_type,
    pack,
    renumbered,
    split,
    unpack,
    without,
)

ADC = 16
TRIGGER = 3


@pytest.fixture(params=["file", "pipe"])
def reco(request, tpcd, tmp_path):
    """Gives the output's bytes and the log, through either way of reading and writing."""

    def run(messages, *arguments, status=0):
        if request.param == "pipe":
            done = tpcd.reco(messages, *arguments, status=status)
            return done.stdout, done.stderr
        source, target = tmp_path / "in.tpc", tmp_path / "out.tpc"
        source.write_bytes(pack(messages))
        done = tpcd("reco", source, "-o", target, "--backend", "cpu", *arguments, status=status)
        return target.read_bytes() if target.exists() else b"", done.stderr

    return run


def test_results_have_every_column_at_its_length(expected):
    results = unpack(expected)
    assert [(m["type"], m["frame"]) for m in results] == [
        (kind, frame) for frame in range(3) for kind in ["clusters", "tracks"]
    ]
    clusters, tracks = results[:2]
    for message in (clusters, tracks):
        header = [message[key] for key in ["version", "run", "bins", "missing"]]
        assert header == [1, 1, 560, []]
    assert {len(column(clusters, name)) for name in CLUSTER_COLUMNS} == {clusters["count"]}
    count = tracks["count"]
    owned = column(tracks, "first_cluster")[-1]
    lengths = {
        **dict.fromkeys(["cov", "outer_cov"], 15 * count),
        **dict.fromkeys(["dedx_chambers", "dedx_qmax_chambers"], 4 * count),
        **dict.fromkeys(["cluster", "leg"], owned),
        **{name: count + 1 for name in TRACK_COLUMNS if name.startswith("first_")},
        **{name: column(tracks, f"first_{name}")[-1] for name in ["rejected", "attached"]},
        **{name: tracks["collisions"] for name in TRACK_COLUMNS if name.startswith("collision_")},
        "best_track": clusters["count"],
    }
    for name in TRACK_COLUMNS:
        assert len(column(tracks, name)) == lengths.get(name, count), name
        assert np.isfinite(column(tracks, name)).all(), name
    assert column(tracks, "cluster").max() < clusters["count"]


def test_conditions_alone_put_a_track_on_its_first_cluster(expected):
    """The formulas of docs/messages.md."""
    clusters, tracks = unpack(expected)[:2]
    c = tracks["conditions"]
    first = column(tracks, "cluster")[column(tracks, "first_cluster")[:-1]]
    sector, row, pad, time = (column(clusters, n)[first] for n in ["sector", "row", "pad", "time"])
    sign = np.where(sector < c["sectors_per_side"], 1, -1)
    alpha = 2 * np.pi * (sector % c["sectors_per_side"] + 0.5) / c["sectors_per_side"]
    x = np.frombuffer(c["row_x"], "<f4")[row]
    middle = (np.frombuffer(c["pads"], "<u2")[row] - 1) / 2
    y = sign * (pad - middle) * np.frombuffer(c["pad_width"], "<f4")[row]
    drift = ((time - column(tracks, "time0")) * c["bin"] - c["shaping_delay"]) * c["drift_velocity"]
    z = sign * (c["drift_length"] - drift)

    state = (column(tracks, "x") + 1j * column(tracks, "y")) * np.exp(1j * column(tracks, "alpha"))
    assert np.median(abs(state - (x + 1j * y) * np.exp(1j * alpha))) < 0.3
    assert np.median(abs(column(tracks, "z") - z)) < 0.3


def test_a_lone_digit_is_a_cluster_at_its_own_place(reco):
    messages = empty_frame()
    messages[20] = digits(20, cells=[(50, 7, 30, 100 * ADC)])
    clusters, tracks = unpack(reco(messages)[0])
    values = [column(clusters, name).tolist() for name in ["sector", "row", "pad", "time", "qtot"]]
    assert values == [[20], [7], [30], [50], [100]]
    assert tracks["count"] == 0


def test_an_empty_frame_gives_an_empty_result_with_its_header(reco):
    keys = {"run": 2**32 - 1, "first_orbit": 2**40, "start_ns": 2**63 + 1}
    results = unpack(reco(empty_frame(2**64 - 1, **keys))[0])
    assert [m["count"] for m in results] == [0, 0]
    assert column(results[1], "first_cluster").tolist() == [0]
    assert all(m.items() >= {**keys, "frame": 2**64 - 1}.items() for m in results)


def test_a_trigger_in_one_message_is_every_tracks_time(tpcd, frame):
    data = tpcd.reco([*frame[:-1], {**frame[-1], "time0": 20.0}]).stdout
    tracks = unpack(data)[1]
    assert set(column(tracks, "time0")) == {20}
    assert set(column(tracks, "time0_source")) == {TRIGGER}
    assert tpcd.reco([data]).stdout == data


def test_clusters_need_only_six_columns(reco, expected):
    clusters, tracks = unpack(expected)[:2]
    bare = without(clusters, "sigma_pad", "sigma_time", "flags", "missing", "conditions")
    again, found = unpack(reco([bare])[0])
    assert again["time"] == clusters["time"]
    assert not column(again, "sigma_pad").any()
    assert found["count"] == pytest.approx(tracks["count"], rel=0.2)


def test_clusters_of_another_detector_get_a_warning(tpcd, expected):
    clusters = unpack(expected)[0]
    assert "warning" not in tpcd.reco([clusters]).stderr
    log = tpcd.reco([clusters], "--set", "detector.preset=alice-run1").stderr
    assert "a detector with 152 rows, and this one has 159" in log


@pytest.mark.parametrize("kind", ["clusters", "packed"])
def test_any_other_geometry_field_or_drift_gets_one_warning(tpcd, kind):
    def log(setting):
        frames = [digits(0, number) for number in range(2)]
        stored = tpcd.reco(frames, f"--set=output.messages={kind}", f"--set={setting}").stdout
        return tpcd.reco([stored]).stderr

    for setting in [
        "detector.sides=1",
        "detector.sectors_per_side=12",
        "detector.first_sector_angle=0",
        "detector.drift_length=240",
        "readout.bin=0.1",
        "drift.velocity=3",
        "field.bz=5",
    ]:
        assert log(setting).count(f"stored with {setting.replace('=', ' = ')}, and here") == 1
    assert "another detector.row_shape" in log("detector.row_shape=arc")
    assert "stored with 60 pads of 0.416 cm" in log("detector.pads=60x152")
    assert "stored with" not in log("drift.velocity=2.6")


def test_clusters_pass_on_what_was_missing(reco, expected):
    clusters = {**unpack(expected)[0], "missing": [4]}
    assert unpack(reco([clusters])[0])[1]["missing"] == [4]
    half = {**clusters, "part": 0, "parts": 2}
    assert unpack(reco([half])[0])[1]["missing"] == list(range(SECTORS))


def test_absent_and_partial_sectors_are_marked_and_frames_stay_in_order(reco, all_digits, expected):
    messages = [m for m in all_digits if (m["frame"], m["sector"]) != (0, 3)]
    messages[4] = {**messages[4], "part": 1, "parts": 2}
    data, log = reco(messages)
    assert [m["missing"] for m in unpack(data)[:2]] == [[3, 5], [3, 5]]
    assert set(column(unpack(data)[0], "sector")) >= {2, 4, 5}
    assert split(data)[2:] == split(expected)[2:]
    assert "frame 0 lacks 2 of 36 sectors" in log


def test_a_file_may_be_ordered_by_sector(tpcd, tmp_path):
    source = tmp_path / "in.tpc"
    source.write_bytes(pack(digits(s, frame) for s in range(SECTORS) for frame in range(40)))
    tracks = of_type(unpack(tpcd("reco", source, "-o", "-").stdout), "tracks")
    assert [(m["frame"], m["missing"]) for m in tracks] == [(frame, []) for frame in range(40)]


def test_digits_out_of_range_or_repeated_are_dropped_and_counted(reco):
    good = (50, 0, 30, 100 * ADC)
    bad = [(100, 0, 30, ADC), (50, 152, 0, ADC), (50, 0, 66, ADC), (50, 0, 30, 9 * ADC)]
    data, log = reco([digits(0, cells=[*bad, good]), *empty_frame()[1:]])
    assert data == reco([digits(0, cells=[good]), *empty_frame()[1:]])[0]
    assert "digits outside the frame or the detector: 3" in log
    assert "digits in a cell that had one already: 1" in log


def test_a_refused_message_costs_nothing_else(reco, all_digits, expected):
    before = pack(all_digits[:5])
    data, log = reco([before, {**all_digits[5], "version": 2}, *all_digits[5:]], status=1)
    assert data == expected
    assert f"byte {len(before)}: message refused: `version` is 2" in log


def test_a_repeat_after_its_frame_makes_no_second_result(reco, frame, expected):
    data, log = reco([*frame, frame[-1]], status=1)
    assert split(data) == split(expected)[:2]
    assert "late or repeated" in log


def test_files_joined_with_equal_frame_numbers_are_both_reconstructed(reco, frame, expected):
    assert split(reco(frame + frame)[0]) == 2 * split(expected)[:2]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (pack([digits(0, 9)])[:-1], "cut short"),
        (b"\x81", "cut short"),
        (b"\x81\xa4data\xc6\x7f\x00\x00\x00abc", "cut short"),
        (b"\x81\xa1k\xdd\x7f\x00\x00\x00", "cut short"),
        (b"\xdd\xff\x00\x00\x00", "not a tpcd message"),
        (b"\x81\xa1k\xc1", "not MessagePack"),
        (b"\n", "not a tpcd message"),
    ],
)
def test_a_damaged_end_is_named_after_the_whole_frames(reco, frame, expected, ending, cause):
    data, log = reco([*frame, ending], status=1)
    assert split(data) == split(expected)[:2]
    assert f"byte {len(pack(frame))}: " in log
    assert cause in log


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"time,row,pad\n1,2,3\n", "byte 0: not a tpcd message"),
        (b"", "no valid `digits` or `clusters`"),
        (pack([{"type": "weather"}]), "no valid `digits` or `clusters`"),
    ],
)
def test_a_foreign_file_leaves_the_output_as_it_was(tpcd, tmp_path, content, cause):
    source, old, new = (tmp_path / name for name in ["in.tpc", "old.tpc", "new.tpc"])
    source.write_bytes(content)
    old.write_bytes(b"earlier results")
    for target in (old, new):
        assert cause in tpcd("reco", source, "-o", target, status=1).stderr
    assert old.read_bytes() == b"earlier results"
    assert not new.exists()


def test_a_longer_old_output_is_replaced(tpcd, digits_file, expected, tmp_path):
    target = tmp_path / "out.tpc"
    target.write_bytes(2 * expected)
    tpcd("reco", digits_file, "-o", target, "--backend", "cpu")
    assert target.read_bytes() == expected


def test_a_result_of_many_slices_is_written_whole(tpcd, tmp_path, rng):
    count = 1_100_000  # so that columns cover huge pages, which are freed as they are written
    highest = {"sector": SECTORS, "row": 152, "pad": 60, "time": 60_000, "qmax": 50, "qtot": 500}
    clusters = {**without(digits(0), "data"), "type": "clusters", "bins": 60_000, "count": count}
    for name, high in highest.items():
        clusters[name] = rng.integers(1, high, count).astype(CLUSTER_COLUMNS[name]).tobytes()
    source, target = tmp_path / "in.tpc", tmp_path / "out.tpc"
    source.write_bytes(pack([clusters]))
    tpcd("reco", source, "-o", target, "--backend", "cpu", "--threads", 3)
    assert target.stat().st_size > 10_000_000
    assert target.read_bytes() == tpcd.reco([clusters]).stdout


def test_the_input_is_never_written_over(tpcd, tmp_path):
    source, link, alias = (tmp_path / name for name in ["in.tpc", "link", "alias"])
    source.write_bytes(pack(empty_frame()))
    link.symlink_to(source)
    alias.hardlink_to(source)
    for target in (source, link, alias):
        assert "is the input file" in tpcd("reco", source, "-o", target, status=1).stderr
    with source.open("rb") as stdin, source.open("ab") as stdout:
        assert "is the input" in tpcd("reco", "-", "-o", source, stdin=stdin, status=1).stderr
        assert "is the input" in tpcd("reco", source, "-o", "-", stdout=stdout, status=1).stderr
    assert source.read_bytes() == pack(empty_frame())


def test_the_configuration_is_never_written_over(tpcd, digits_file, tmp_path):
    path = tmp_path / "node.ini"
    path.write_text("field.bz = 2\n")
    for command in (["reco", digits_file], ["sim"]):
        log = tpcd(*command, "--config", path, "-o", path, status=1).stderr
        assert "is the configuration file" in log
    assert path.read_text() == "field.bz = 2\n"


def test_an_output_that_fills_up_ends_with_a_whole_message(tpcd, digits_file, expected, tmp_path):
    room = len(pack(split(expected)[:2])) + 1000
    target = tmp_path / "out.tpc"
    done = tpcd(
        *["reco", digits_file, "-o", target, "--backend", "cpu"],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.stderr.count("cannot write") == 1
    assert split(target.read_bytes()) == split(expected)[:2]


def test_a_long_message_that_does_not_fit_keeps_no_room_on_the_disk(tpcd, tmp_path):
    room = 1 << 19
    source, whole, cut = (tmp_path / name for name in ["in.tpc", "whole.tpc", "cut.tpc"])
    tpcd("sim", "--rate", 0, "--dndeta", 150, "--bins", 560, "-o", source)
    tpcd("reco", source, "-o", whole, "--backend", "cpu")
    assert max(len(pack([message])) for message in split(whole.read_bytes())) > 2 * room
    cut.touch()  # or it would be removed
    tpcd(
        *["reco", source, "-o", cut, "--backend", "cpu"],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert cut.stat().st_blocks * 512 <= room


def test_files_that_cannot_be_opened_are_named(tpcd, digits_file, tmp_path):
    absent = tmp_path / "absent" / "line\nbreak.tpc"
    shown = str(absent).replace("\n", r"\x0a")
    assert f"cannot open {shown}: No such" in tpcd("reco", absent, "-o", "-", status=1).stderr
    assert f"cannot write {shown}" in tpcd("reco", digits_file, "-o", absent, status=1).stderr
    assert "Is a directory" in tpcd("reco", tmp_path, "-o", "-", status=1).stderr


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_file_truncated_while_it_is_read_is_an_error(tpcd, spawn, frame, tmp_path, interleaved):
    """The program waits to write frame 0. Frame 1 is then still unread, or already assembled."""
    second = renumbered(frame, 1)
    source = tmp_path / "in.tpc"
    source.write_bytes(pack([frame[0], *second, *frame[1:]] if interleaved else frame + second))
    command = tpcd.command("reco", source, "-o", "-", "--backend", "cpu")
    process = spawn(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=4096)
    os.read(process.stdout.fileno(), 1)
    os.truncate(source, 0)
    _, log = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 1
    assert b"truncated" in log


def test_a_pipes_frame_is_answered_before_the_next_comes(tpcd, spawn):
    result = tpcd.reco(empty_frame()).stdout
    command = tpcd.command("reco", "-", "-o", "-", "--backend", "cpu")
    process = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(pack(empty_frame()))
    process.stdin.flush()
    assert process.stdout.read(len(result)) == result


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_counts_every_thread(tpcd, spawn, threads):
    command = tpcd.command("reco", "-", "-o", "-", "--backend", "cpu", "--threads", threads)
    process = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(pack(empty_frame()))
    process.stdin.flush()
    assert process.stdout.read(1)
    assert len(os.listdir(f"/proc/{process.pid}/task")) == threads


def test_only_a_terminal_gets_a_progress_bar_and_no_binary(tpcd, digits_file, tmp_path):
    command = ["reco", digits_file, "--backend", "cpu", "-o"]
    assert tpcd(*command, tmp_path / "out.tpc").stderr.startswith("tpcd: 3 frames, ")
    assert tpcd(*command, tmp_path / "out.tpc", "--quiet").stderr == ""
    screen, terminal = pty.openpty()
    assert "is a terminal" in tpcd(*command, "-", stdout=terminal, status=1).stderr
    subprocess.run(tpcd.command(*command, tmp_path / "out.tpc"), stderr=terminal, check=True)
    shown = b""
    while b"tpcd: 3 frames" not in shown:
        shown += os.read(screen, 4096)
    assert b"[" + 30 * b"#" + b"] 100%" in shown
    os.close(screen)
    os.close(terminal)
