"""Raw pages through the built program."""

import lzma
import os
import struct
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT
from messages import DIGIT, but_checksum, column, digits, empty_frame, of_type, pack, unpack
from raw_pages import dense_block, dense_page, pads_of, split_pages, used_part, write_wiring

# A folder with plain.tpc.xz, zs1.tpc.xz to zs4.tpc.xz and wiring/, all made by O2.
O2_FILES = Path(os.environ["TPCD_O2_FILES"]) if "TPCD_O2_FILES" in os.environ else None


@pytest.fixture(scope="module")
def wired(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wiring")
    write_wiring(folder)
    return ["--set", f"readout.wiring={folder}"]


@pytest.fixture(scope="module")
def coarse(frame):
    """A frame in whole ADC counts, which every format holds exactly, and two orbits long."""
    messages = []
    for message in frame:
        records = np.frombuffer(message["data"], DIGIT).copy()
        records["charge"] = np.minimum(records["charge"], 16383) & 0xFFF0
        messages.append({**message, "data": records.tobytes(), "bins": 891, "first_orbit": 70})
    return messages


@pytest.fixture(scope="module")
def expected(tpcd, coarse):
    output = tpcd.reco(coarse).stdout
    assert of_type(unpack(output), "tracks")[0]["count"] > 10
    return output


def to_pages(tpcd, messages, *arguments):
    return unpack(tpcd("pages", "-", "-o", "-", *arguments, input=pack(messages)).stdout)


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_pages_give_the_bytes_of_plain_digits(tpcd, coarse, expected, wired, number):
    keys = wired if number > 2 else []
    messages = to_pages(tpcd, coarse, "--format", number, *keys)
    assert [(m["part"], m["parts"]) for m in messages] == [(i, 20) for i in range(20)] * 36
    assert but_checksum(tpcd.reco(messages, *keys).stdout) == but_checksum(expected)


def test_wide_digits_give_the_same_pages(tpcd):
    def frame(*cell):
        wide = {**digits(0, 0, []), "encoding": "wide", "data": struct.pack("<4H", *cell)}
        return [wide, *empty_frame()[1:]]

    plain = [digits(0, 0, [(1, 2, 3, 96)]), *empty_frame()[1:]]
    assert to_pages(tpcd, frame(1, 2, 3, 96), "--format", 2) == to_pages(tpcd, plain, "--format", 2)
    done = tpcd("pages", "-", "-o", "-", "--format", 2, input=pack(frame(1, 2, 259, 96)), status=1)
    assert "pad 259 lies outside" in done.stderr


def test_a_sector_that_is_off_may_be_absent_and_is_kept_if_it_is_there(tpcd):
    def convert(messages):
        flags = ["--format", 2, "--set=readout.sectors_off=0"]
        return tpcd("pages", "-", "-o", "-", *flags, input=pack(messages))

    assert "warning" not in convert(empty_frame()[1:]).stderr
    assert "frame 0: 1 sectors are absent" in convert(empty_frame()[2:]).stderr
    assert unpack(convert(empty_frame()).stdout)[0]["sector"] == 0


def test_the_strict_back_end_agrees(tpcd, tpcd_strict, coarse, expected, wired):
    messages = to_pages(tpcd, coarse, "--format", 4, *wired)
    output = tpcd_strict.reco(messages, "--backend", "cuda", *wired).stdout
    assert but_checksum(output) == but_checksum(expected)


@pytest.mark.parametrize("packed", [False, True])
def test_a_dump_becomes_the_same_frames(tpcd, coarse, expected, tmp_path, packed):
    later = [{**m, "frame": 1, "first_orbit": 72} for m in coarse]
    messages = to_pages(tpcd, coarse + later, "--format", 2)
    pages = [page for message in messages for page in split_pages(message["data"])]
    pages.sort(key=lambda page: struct.unpack_from("<I", page, 20))  # the endpoints take turns
    if packed:
        pages = [page[:8] + page[10:12] + page[10:] for page in map(used_part, pages)]
        made = tpcd("pages", "-", "-o", "-", "--orbits", 2, input=b"".join(pages))
    else:
        (tmp_path / "dump").write_bytes(b"".join(pages))
        made = tpcd("pages", tmp_path / "dump", "-o", "-", "--orbits", 2)
    assert "wrote 2 frames" in made.stderr
    cut = unpack(made.stdout)
    assert [(m["frame"], m["first_orbit"]) for m in cut] == [(0, 70)] * 720 + [(1, 72)] * 720
    assert tpcd.reco(cut[:720]).stdout == expected


def test_a_bad_page_in_a_dump_is_reported_and_marks_its_sector(tpcd, coarse):
    messages = to_pages(tpcd, coarse, "--format", 1)
    messages[5 * 20 + 3]["data"] += b"\xff" * 8192
    dump = b"".join(message["data"] for message in messages)
    made = tpcd("pages", "-", "-o", "-", "--orbits", 2, input=dump)
    assert "1 of" in made.stderr
    done = tpcd.reco([made.stdout], "--verbose")
    assert [m["missing"] for m in unpack(done.stdout)] == [[5], [5]]
    assert ["tpcd:", "pages_damaged", "1"] in [line.split() for line in done.stderr.splitlines()]


def test_a_block_may_be_cut_at_any_byte(tpcd, wired):
    cards = {0: dict.fromkeys(range(0, 80, 8), 400), 7: {3: 4095, 70: 90}}
    block, filler = dense_block(80, cards), dense_block(0, {})
    places = pads_of(0)
    cells = [(10, *places[80 * n + c], 4 * q) for n in cards for c, q in cards[n].items()]
    odd = dense_block(8, {1: {0: 0}})  # 7 bytes
    plain, paged = [], []
    for cut in range(1, len(block)):
        # Blocks with no charge fill the page up to the cut.
        pairs = (-cut - len(odd) * (cut % 2)) % 16 // 2
        payload = odd * (cut % 2) + filler * pairs + block[:cut]
        data = dense_page(0, payload, samples=12 + cut % 2, blocks=1 + pairs + cut % 2, flags=4)
        data += dense_page(1, block[cut:], start=64 + len(block) - cut, flags=1)
        paged += [digits(0, cut, encoding="o2-zs", data=data), *empty_frame(cut)[1:]]
        plain += [digits(0, cut, cells), *empty_frame(cut)[1:]]
    output = tpcd.reco(paged, *wired).stdout
    assert of_type(unpack(output), "clusters")[0]["count"] == 12
    assert output == tpcd.reco(plain, *wired).stdout


def test_a_stored_dump_with_a_sector_in_each_format_still_reads(tpcd, wired):
    made = tpcd("pages", ROOT / "tests/data/pages-v1.raw", "-o", "-", "--orbits", 2)
    (clusters,) = of_type(unpack(tpcd.reco([made.stdout], *wired).stdout), "clusters")
    assert (clusters["first_orbit"], clusters["missing"]) == (9, list(range(4, 36)))
    found = [column(clusters, name).tolist() for name in ("row", "pad", "time", "qtot")]
    assert found == [[1, 151] * 4, [5, 137] * 4, [7, 500] * 4, [10, 20] * 4]


def test_absent_or_wrong_wiring_is_named(tpcd, wired, tmp_path):
    messages = to_pages(
        tpcd, [digits(0, 0, [(1, 1, 1, 99)]), *empty_frame()[1:]], "--format", 3, *wired
    )
    assert "set readout.wiring" in tpcd.reco(messages, status=1).stderr
    keys = ["--set", f"readout.wiring={tmp_path}"]
    assert "TABLE-IROC.txt: No such file" in tpcd.reco([], *keys, status=2).stderr
    write_wiring(tmp_path)
    table = tmp_path / "TABLE-OROC2.txt"
    lines = table.read_text().splitlines(keepends=True)
    for changed, cause in [
        (lines[1:], "no line for channel 0 of card 0 in region 6"),
        ([lines[0], *lines], "TABLE-OROC2.txt: line 2: this pad is wired already"),
        (["1 2 3\n"], "line 1: 3 columns"),
        ([lines[0].replace("97", "96", 1)], "region 6 has no row 96"),
    ]:
        table.write_text("".join(changed))
        assert cause in tpcd.reco([], *keys, status=2).stderr


def test_input_of_the_wrong_kind_is_refused(tpcd):
    command = ["pages", "-", "-o", "-"]
    assert "no raw page" in tpcd(*command, input=pack(empty_frame()), status=1).stderr
    assert "no digits" in tpcd(*command, "--format", 1, input=b"", status=1).stderr
    assert "for a dump" in tpcd(*command, "--format", 1, "--orbits", 3, status=2).stderr


@pytest.mark.skipif(not O2_FILES, reason="TPCD_O2_FILES names no folder of O2's pages")
def test_pages_from_o2_give_the_tracks_of_its_plain_digits(tpcd):
    def reco(name):
        data = lzma.decompress((O2_FILES / f"{name}.tpc.xz").read_bytes())
        return tpcd.reco([data], "--set", f"readout.wiring={O2_FILES / 'wiring'}").stdout

    plain = reco("plain")
    for name in ["zs2", "zs3", "zs4"]:
        assert reco(name) == plain
    exact, rounded = (of_type(unpack(output), "tracks")[0] for output in (plain, reco("zs1")))
    assert rounded["missing"] == []
    assert abs(rounded["count"] - exact["count"]) <= 2
    nearest = np.abs(column(exact, "tgl")[:, None] - column(rounded, "tgl")).min(axis=1)
    assert np.mean(nearest < 5e-3) > 0.95
