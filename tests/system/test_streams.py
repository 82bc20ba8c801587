"""The readout's whole stream: pages to be skipped, trigger words, dumps and time-frame files."""

import gzip
import re
import struct
import subprocess

import numpy as np
import pytest

from harness import ROOT, receive_bytes
from messages import column, of_type, pack, split, unpack, without
from raw_pages import write_wiring
from raw_streams import (
    FOREIGN,
    IDC,
    SAC,
    SKIPPED,
    UNKNOWN_ORBIT,
    as_o2_writes,
    orbit_of,
    padded,
    page,
    record,
    time_frame,
    tpc_records,
    unpadded,
    with_triggers,
)

RUN, ORBITS, ENDPOINTS = 7, 2, 80
SMALL = ["--rate", 0, "--dndeta", 300, "--noise", 0.7, "--run", RUN, "--frames", 2]
TRIGGER_COLUMNS = {"time": "<f4", "orbit": "<u4", "crossing": "<i2", "kind": "u1"}
VALID, PHYSICS, LASER = 0x8000, 0x1000, 0x4000


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A wired detector of four sectors."""
    folder = tmp_path_factory.mktemp("wiring")
    write_wiring(folder)
    return [f"--set=readout.wiring={folder}", "--set=detector.sectors_per_side=2"]


@pytest.fixture(scope="module")
def plain(tpcd, keys):
    return tpcd("sim", *SMALL, "--orbits", ORBITS, "-o", "-", *keys).stdout


@pytest.fixture(scope="module")
def expected(tpcd, keys, plain):
    output = tpcd.reco([plain], *keys).stdout
    assert all(m["count"] > 10 for m in unpack(output))
    return output


@pytest.fixture(scope="module")
def paged(tpcd, keys, plain):
    """Two frames of format 4, each as a list of messages."""
    messages = unpack(tpcd("pages", "-", "-o", "-", "--format", 4, *keys, input=plain).stdout)
    flags = [one[-4] for message in messages for one in unpadded(message) if len(one) > 64]
    assert any(flag & 4 for flag in flags), "some block must continue in the next page"
    return messages[:ENDPOINTS], messages[ENDPOINTS:]


@pytest.fixture(scope="module")
def records(paged):
    return [tpc_records(messages, (n * ORBITS, n, RUN)) for n, messages in enumerate(paged)]


@pytest.fixture(params=["file", "pipe"])
def run(request, tpcd, keys, tmp_path):
    """Runs `reco` or `pages` on bytes, through either way of reading."""

    def command(name, data, *arguments, status=0):
        options = ["-o", "-", *keys, *arguments, *(["--backend", "cpu"] * (name == "reco"))]
        if request.param == "pipe":
            return tpcd(name, "-", *options, input=data, status=status)
        (tmp_path / "in").write_bytes(data)
        return tpcd(name, tmp_path / "in", *options, status=status)

    return command


def mixed(message):
    """With every kind of skipped page before, between and after its own."""
    pages = [*SKIPPED, *(one for own in unpadded(message) for one in (own, *SKIPPED))]
    return {**message, "data": padded(pages)}


def counters(log):
    return {name: int(count) for name, count in re.findall(r"tpcd: +(\w+) +(\d+)\n", log)}


def triggers_of(messages):
    parts = of_type(messages, "tracks")
    columns = [
        np.frombuffer(b"".join(m[f"trigger_{name}"] for m in parts), kind).tolist()
        for name, kind in TRIGGER_COLUMNS.items()
    ]
    assert sum(m["triggers"] for m in parts) == len(columns[0])
    return list(zip(*columns, strict=True))


@pytest.fixture(params=["widest", "one lane", "strict"])
def any_reco(request, tpcd, tpcd_strict, keys):
    program = tpcd_strict if request.param == "strict" else tpcd
    flags = {"widest": [], "one lane": ["--lanes", 1], "strict": ["--backend", "cuda"]}
    return lambda messages, *more: program.reco(messages, *keys, *flags[request.param], *more)


def test_skipped_pages_in_messages_change_nothing_and_are_counted(any_reco, paged, expected):
    messages = [*paged[0], *paged[1]]
    done = any_reco(map(mixed, messages), "-v")
    assert done.stdout == expected
    each = sum(len(unpadded(message)) + 1 for message in messages)
    counted = [counters(done.stderr)[f"pages_{k}"] for k in ("idc", "sac", "foreign", "other")]
    assert counted == [each, each, each, 2 * each]
    assert f"skipped {each} IDC pages, {each} SAC pages, {2 * each} other pages" in done.stderr


def test_skipped_pages_neither_move_the_frame_nor_hide_a_loss(any_reco, paged, expected):
    messages = [mixed(without(m, "first_orbit")) for m in paged[1]]
    found = unpack(any_reco(messages).stdout)
    assert found == [without(m, "first_orbit") for m in unpack(expected)[2:]]
    longest = max(paged[1], key=lambda m: len(m["data"]))
    holed = {**longest, "data": longest["data"][:8192] + longest["data"][2 * 8192 :]}
    done = any_reco([mixed(holed if m is longest else m) for m in paged[1]], "-v")
    assert counters(done.stderr)["pages_lost"] == 1
    assert unpack(done.stdout)[1]["missing"] == [longest["sector"]]


def test_a_node_skips_and_counts_them(start_node, keys, paged, expected):
    node = start_node(*keys)
    subscriber = node.subscribe()
    node.send(map(mixed, paged[0]))
    assert receive_bytes(subscriber, 2) == split(expected)[:2]
    counted = node.wait_for(frames_done=1)["counters"]
    assert counted["pages_idc"] == counted["pages_sac"] == counted["pages_foreign"] > ENDPOINTS


def triggered(messages, entries_of):
    def changed(message):
        pages = [with_triggers(p, entries_of(message, orbit_of(p))) for p in unpadded(message)]
        return {**message, "data": padded(pages)}

    return [changed(message) for message in messages]


@pytest.mark.parametrize("stitch", ["false", "true"])
def test_trigger_words_are_published_once_and_in_order(any_reco, paged, stitch):
    words = {
        1: [VALID | PHYSICS | 5],
        2: [VALID | LASER | 3563, PHYSICS | 77, VALID | PHYSICS | 160],
        3: [VALID | LASER | 4, VALID | PHYSICS | 4],
    }
    messages = [*paged[0], *paged[1]]
    key = f"--set=frames.stitch={stitch}"
    changed = triggered(messages, lambda _, orbit: words.get(orbit, []))
    found = unpack(any_reco(changed, key).stdout)
    assert triggers_of(found[:2]) == [(446.125, 1, 5, 1)]
    later = [(20, 2, 160, 1), (445.375, 2, 3563, 4), (446, 3, 4, 1), (446, 3, 4, 4)]
    assert triggers_of(found[2:]) == later
    added = ["triggers", *(f"trigger_{name}" for name in TRIGGER_COLUMNS)]
    assert [without(m, *added) for m in found] == unpack(any_reco(messages, key).stdout)


def test_many_triggers_are_dealt_over_the_parts(tpcd, keys, paged):
    def entries(message, _):
        first = 8 * (20 * message["sector"] + message["part"])
        return [VALID | PHYSICS | crossing for crossing in range(first, first + 8)]

    messages = triggered(paged[0], entries)
    whole = triggers_of(unpack(tpcd.reco(messages, *keys).stdout))
    parts = tpcd.reco(messages, *keys, "--set=node.part_bytes=16384").stdout
    assert triggers_of(unpack(parts)) == whole
    assert sum(m["triggers"] > 0 for m in of_type(unpack(parts), "tracks")) > 1
    assert max(map(len, split(parts))) <= 16384


def test_a_dump_as_o2_writes_it(run, paged, expected):
    links = zip(*([unpadded(m) for m in messages] for messages in paged), strict=True)
    pages = [one for a, b in links for one in as_o2_writes(a + b, range(2 * ORBITS))]
    pages.sort(key=orbit_of)
    dump = b"".join([*SKIPPED, *(one + IDC for one in pages)])
    made = run("pages", dump, "--orbits", ORBITS, "--run", RUN)
    assert f"skipped {len(pages) + 1} IDC pages, 1 SAC pages, 2 other pages" in made.stderr
    assert "1 pages of other detectors" in made.stderr
    assert run("reco", made.stdout).stdout == expected
    direct = unpack(run("reco", dump, "--orbits", ORBITS).stdout)
    assert [{**m, "run": RUN} for m in direct] == unpack(expected)


def test_a_dump_may_have_a_file_for_each_sector(tpcd, keys, paged, expected, tmp_path):
    for sector in range(4):
        own = [m for m in [*paged[0], *paged[1]] if m["sector"] == sector]
        (tmp_path / f"{sector}.raw").write_bytes(b"".join(p for m in own for p in unpadded(m)))
    (tmp_path / "iac.raw").write_bytes(SAC * 4)
    command = ["-o", "-", "--orbits", ORBITS, "--run", RUN]
    made = tpcd("pages", *sorted(tmp_path.iterdir()), *command)
    assert tpcd.reco([made.stdout], *keys).stdout == expected


def test_a_dump_without_padding_is_found_again_after_damage(run, paged):
    pages = [b"".join(unpadded(message)) for message in paged[0]]
    pages[25] += b"garbage"
    made = run("pages", b"".join(pages), "--orbits", ORBITS)
    assert "1 of" in made.stderr
    assert unpack(run("reco", made.stdout).stdout)[1]["missing"] == [1]


def test_a_time_frame_file_gives_its_run_frames_and_orbits(run, paged, records, expected):
    others = [
        record(b"RAWDATA", b"ITS", FOREIGN * 3, identity=(9, 9, 9)),
        record(b"DISTSUBTIMEFRAME", b"FLP", b"O2O2"),
        record(b"RAWDATA", b"TPC", IDC + SAC, 20, (2, 1, RUN)),
    ]
    by_page = [
        record(b"RAWDATA", b"TPC", one, identity=(0, 0, RUN), stack=2)
        for one in sorted((p for m in paged[0] for p in unpadded(m)), key=orbit_of)
    ]
    data = time_frame(others + records[1]) + time_frame(others[:1]) + time_frame(by_page)
    done = run("reco", data)
    assert split(done.stdout) == split(expected)[2:] + split(expected)[:2]
    skipped = "skipped 1 IDC pages, 1 SAC pages, 6 pages of other detectors, 1 records"
    assert skipped in done.stderr
    assert "having no zero-suppressed page of the TPC: 1" in done.stderr
    made = run("pages", data)
    assert skipped in made.stderr
    assert run("reco", made.stdout).stdout == done.stdout
    overridden = unpack(run("pages", data, "--run", 3, "--orbits", 128).stdout)
    assert {(m["run"], m["bins"]) for m in overridden} == {(3, 57024)}
    assert "states its first orbits" in run("pages", data, "--first-orbit", 0, status=1).stderr


@pytest.mark.parametrize("size", [80, 88, 96])
def test_what_a_header_does_not_state_comes_from_the_pages_and_the_order(
    run, paged, size, expected
):
    frames = [tpc_records(m, (UNKNOWN_ORBIT, n, 0), size=size) for n, m in enumerate(paged)]
    found = unpack(run("reco", b"".join(map(time_frame, frames))).stdout)
    assert found == [{**m, "run": 0} for m in unpack(expected)]


def test_one_wrong_header_does_not_rename_its_frame(run, paged, records, expected):
    wrong = tpc_records(paged[0][:1], (500, 500, 500))
    assert split(run("reco", time_frame(wrong + records[0][1:])).stdout) == split(expected)[:2]


@pytest.mark.parametrize(
    ("at", "bytes_", "cause"),
    [
        (0, b"O3", "a record's header is damaged"),
        (4, b"\xff\xff\xff\x7f", "a record's header is damaged"),
        (72, struct.pack("<Q", 2**62), "a record goes past its time frame's end"),
    ],
)
def test_a_damaged_record_costs_only_its_sector(run, records, expected, at, bytes_, cause):
    first = list(records[0])
    first[45] = first[45][:at] + bytes_ + first[45][at + len(bytes_) :]
    done = run("reco", time_frame(first) + time_frame(records[1]), status=1)
    assert f"byte {len(time_frame(first[:45]))}: {cause}" in done.stderr
    assert unpack(done.stdout)[1]["missing"] == [2]
    assert split(done.stdout)[2:] == split(expected)[2:]


def test_a_cut_file_gives_what_it_has_and_marks_the_rest(run, paged, records, expected):
    first, second = map(time_frame, records)
    for lost in (1, len(unpadded(paged[1][-1])[-1]), len(records[1][-1])):
        done = run("reco", first + second[:-lost], status=1)
        assert f"byte {len(first)}: the time frame that starts here is cut short" in done.stderr
        assert split(done.stdout)[:2] == split(expected)[:2]
        assert unpack(done.stdout)[3]["missing"] == [3]
    for ending, cause in [(second[:100], "cut short"), (b"text\n", "looks like text")]:
        done = run("reco", first + ending, status=1)
        assert split(done.stdout) == split(expected)[:2]
        assert cause in done.stderr


def test_a_frame_that_overstates_its_size_costs_no_other(run, records, expected):
    data = bytearray(b"".join(map(time_frame, records)))
    struct.pack_into("<Q", data, 104, 2**60)
    done = run("reco", bytes(data), status=1)
    assert "a time frame starts in another" in done.stderr
    assert done.stdout == expected


@pytest.mark.parametrize("command", ["pages", "reco"])
def test_mostly_unreadable_input_fails_and_is_named(run, command, paged, rng):
    one = unpadded(paged[0][0])[0]
    noise = b"\1" + rng.bytes(99_999)
    for data, cause in [
        (gzip.compress(one), "a gzip file"),
        (b"root\0\0\xf4" + noise, "a ROOT file"),
        (b"time,row,pad\n" * 9, "like text"),
        (page(22, version=4) * 9, "a version before 6"),
        (one + bytes(99_999), "like zeros"),
        (one + noise, "no format that tpcd knows"),
        (FOREIGN * 5, "5 of other detectors"),
        (time_frame([record(b"RAWDATA", b"TPC", noise, 22)]), "100000 of 100000 bytes are no raw"),
        (time_frame([record(b"RAWDATA", b"ITS", FOREIGN)]), "1 of other detectors"),
        (record(b"RAWDATA", b"TPC", one), "FILE_STF_META"),
    ]:
        done = run(command, data, status=1)
        assert cause in done.stderr
        assert done.stdout == b""


def test_files_that_wrap_their_pages_are_not_taken_for_a_dump(tpcd, paged, records, tmp_path):
    dump, other = tmp_path / "dump", tmp_path / "other"
    dump.write_bytes(paged[0][0]["data"])
    for data, kind in [(pack(paged[0]), "tpcd's messages"), (time_frame(records[0]), "time-frame")]:
        other.write_bytes(data)
        done = tpcd("pages", dump, other, "-o", "-", status=1)
        assert re.search(f"other: .* looks like .*{kind}", done.stderr)
        assert done.stdout == b""


def test_messages_of_mostly_damaged_pages_fail(tpcd, keys, paged):
    swapped = [{**m, "sector": 3 - m["sector"]} for m in paged[0]]
    assert "most raw pages are damaged" in tpcd.reco(swapped, *keys, status=1).stderr


def test_a_pipes_time_frame_is_answered_before_the_next_comes(tpcd, keys, records, spawn):
    """Even one that lacks an endpoint, which would else keep all later ones in memory."""
    data = time_frame(records[0][1:])
    result = tpcd.reco([data], *keys).stdout
    command = tpcd.command("reco", "-", "-o", "-", "--backend", "cpu", *keys)
    process = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(data)
    process.stdin.flush()
    assert process.stdout.read(len(result)) == result


def test_shares_of_time_frame_files(tpcd, keys, records, expected, tmp_path):
    for number, own in enumerate(records):
        (tmp_path / f"{number}.tf").write_bytes(time_frame([*own, record(b"RAWDATA", b"TPC", SAC)]))
    command = ["reco", *sorted(tmp_path.iterdir()), "-o", "-", "--backend", "cpu", *keys]
    shares = [tpcd(*command, "--share", f"{k}/2") for k in range(2)]
    assert b"".join(share.stdout for share in shares) == expected


def test_a_simulated_file_replayed_into_a_node_gives_the_plain_digits_bytes(
    tpcd, start_node, keys, expected, tmp_path
):
    path = tmp_path / "run.tf"
    tpcd("sim", *SMALL, "--orbits", ORBITS, "--pages", 4, "--other-pages", "-o", path, *keys)
    assert path.read_bytes().startswith(b"O2O2")
    node = start_node(*keys)
    subscriber = node.subscribe()
    log = tpcd("replay", path, "--to", node.input).stderr
    assert "skipped 80 IDC pages, 4 SAC pages, 14 pages of other detectors\n" in log
    assert pack(receive_bytes(subscriber, 4)) == expected


@pytest.mark.parametrize("form", [[], ["--time-frames"]])
def test_the_simulators_stream_keeps_any_length_and_its_triggers(tpcd, keys, form):
    frames = ["sim", *SMALL, "--bins", 540, "--trigger", "-o", "-", *keys]
    stream = tpcd(*frames, "--pages", 4, "--other-pages", "--trigger-words", *form).stdout
    done = tpcd.reco([stream], *keys)
    assert "skipped 80 IDC pages, 4 SAC pages, 14 pages of other detectors\n" in done.stderr
    found = unpack(done.stdout)
    for ours, theirs in zip(
        found, unpack(tpcd.reco([tpcd(*frames).stdout], *keys).stdout), strict=True
    ):
        assert ours.items() >= theirs.items()
    assert triggers_of(found[2:]) == [(20, 2 if form else 0, 160, 1)]


def test_a_stored_time_frame_file_still_reads(tpcd, keys):
    path = ROOT / "tests/data/frames-v1.tf"
    one_sector = [keys[0], "--set=detector.sides=1", "--set=detector.sectors_per_side=1"]
    done = tpcd("reco", path, "-o", "-", "--backend", "cpu", *one_sector)
    assert done.stderr.startswith("tpcd: 2 frames, 11719 digits, ")
    assert "skipped 20 IDC pages, 4 SAC pages, 14 pages of other detectors\n" in done.stderr
    tracks = of_type(unpack(done.stdout), "tracks")
    names = ["run", "frame", "first_orbit", "bins", "missing", "triggers"]
    assert [[m[name] for name in names] for m in tracks] == [
        [500000, n, 2 * n, 891, [], 1] for n in range(2)
    ]
    assert all(len(column(m, "qpt")) > 0 for m in tracks)
