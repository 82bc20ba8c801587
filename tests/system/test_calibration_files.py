"""Calibration files: what they mean, the forms they may take, and how they are refused."""

import hashlib
import io

import numpy as np
import pytest

from flaws import (
    PADS,
    as_csv,
    distortion_table,
    every_kind,
    field_table,
    run_examples,
    saved,
    settings,
    solenoid,
    space_charge,
)
from harness import ROOT
from messages import DIGIT, column, digits, of_type, unpack

STORED = ROOT / "tests" / "data" / "calibration-v1"
SMALL = ["--rate", 0, "--dndeta", 6, "--noise", 0, "--bins", 540]
ONE_SECTOR = settings({"detector.sides": 1, "detector.sectors_per_side": 1})
FIELD = field_table(solenoid)
MAP = distortion_table(space_charge, 4, 3, 2)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def changed(table, index, value):
    table = np.array(table, float)
    table[index] = value
    return table


def written(folder, kind, content):
    if not isinstance(content, str | bytes):
        content = npy(content)
    (folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return f"--set=calibration.{kind}={folder / 'file'}"


def test_the_manuals_examples_run_and_results_name_the_files(tpcd, tmp_path):
    run_examples("calibration.md", tpcd, tmp_path)
    names = [
        "gain.npy",
        "pads.csv",
        "field.csv",
        "distortions.npy",
        "pedestals.csv",
        "alignment.csv",
    ]
    sums = {n[:-4]: hashlib.sha256((tmp_path / n).read_bytes()).hexdigest() for n in names}
    clusters, tracks = unpack((tmp_path / "tracks.tpc").read_bytes())
    assert clusters["conditions"]["calibration"] == tracks["conditions"]["calibration"] == sums
    assert tracks["count"] > 30


GAIN = "sector,row,pad,gain\n0,3,7,0.5\n"
ONE_PAD = changed(np.ones((1, 152, 138)), (0, 3, 7), 0.5)
GAIN_FORMS = {
    "plain": GAIN,
    "windows": "\ufeff" + GAIN.replace("\n", "\r\n"),
    "spreadsheet": 'Gains;;\rGain;note;Pad;Row;Sector\r;;;;\r0,5;"a;b";7;3;0;',
    "quoted": ',"sector", "row", "pad", "gain"\n\n# a remark\n0, "0", 3, 7, 5e-1',
    "savetxt": "# sector row pad gain\n 0.0  3.0 7.0 0.5 \n",
    "tabs": GAIN.replace(",", "\t"),
    "tabs and decimal commas": "sector\trow\tpad\tgain\n0\t3\t7\t0,5\n0\t3\t20\t1,000",
    "quoted decimal comma": 'sector,row,pad,gain\n0,3,7,"0,5"',
    "unicode text": GAIN.replace(",", "\t").encode("utf-16"),
    "aligned": "sector\t row  pad gain (%)\n0\t\t3\u00a0  7\t50  # halved, for now",
    "units": "sector,row,pad,gain [rel.],gain_error\n0,3,7,0.5,0.1",
    "row of units": "sector,row,pad,gain\n,,,%\n0,3,7,50",
    "old column": "sector,row,pad,gain (old),gain,gain (new)\n0,3,7,2,0.5,4",
    "dated": f"```csv\n2031-05-04 run 12\n{GAIN}#Checked\n```",
    "joined": f"{GAIN}\ufeff{GAIN}",
    "long note": 'note,sector,row,pad,gain\n"see\n0,0,3,20,2",0,3,7,0.5 # halved, for now',
    "table": np.array([[0, 3, 7, 0.5]], ">f4"),
    "array": changed(ONE_PAD, (0, 0, 66), np.nan),
    "transposed": np.asfortranarray(ONE_PAD),
}


@pytest.mark.parametrize("form", GAIN_FORMS)
def test_each_form_divides_the_right_pads_charge(tpcd, tmp_path, form):
    cells = [(10, row, pad, 50 * 16) for row, pad in [(3, 7), (3, 20), (7, 3)]]
    flag = written(tmp_path, "gain", GAIN_FORMS[form])
    clusters = unpack(tpcd.reco([digits(0, cells=cells)], *ONE_SECTOR, flag).stdout)[0]
    assert list(column(clusters, "qtot")) == [100, 50, 50]


def test_stored_files_mean_what_their_arrays_do(tpcd, tmp_path):
    tables = {
        "gain": [[0, 3, 7, 0.5], [35, 151, 137, 2]],
        "pads": [[0, 10, 31, 1], [7, 99, 4, 2]],
        "field": np.loadtxt(STORED / "field.csv", delimiter=",", skiprows=1),
        "distortions": np.load(STORED / "distortions.npy"),
    }
    stored = {f"calibration.{path.stem}": path for path in STORED.iterdir()}
    frames = [
        tpcd("sim", *SMALL, "-o", "-", *settings(keys)).stdout
        for keys in (stored, saved(tmp_path, **tables), {})
    ]
    assert frames[0] == frames[1] != frames[2]


def test_knots_may_be_rounded_lettered_and_in_any_order(tpcd, tmp_path, rng):
    other = rng.permutation(MAP)
    other[:, 2] = np.round(np.where(other[:, 2] > np.pi, other[:, 2] - 2 * np.pi, other[:, 2]), 3)
    text = as_csv("distortions", other).replace("\n0.0,", "\nA,").replace("\n1.0,", "\nc,")
    frames = [
        tpcd("sim", *SMALL, "-o", "-", written(tmp_path, "distortions", form)).stdout
        for form in (MAP, text)
    ]
    assert frames[0] == frames[1]


def test_units_are_converted_and_the_full_turn_may_be_listed(tpcd, tmp_path):
    closed = np.vstack([MAP, changed(MAP[MAP[:, 2] == 0], np.s_[:, 2], 2 * np.pi)])
    records = as_csv("distortions", closed * [1, 0.01, 180 / np.pi, 10, 1, 10, 1e4])
    header = "side,r (m),phi [deg],z/mm,dr_cm,drphi(mm),dz (\u00b5m)\n"
    typed = header + records.split("\n", 1)[1].replace(",-", ",\u2212")
    frames = [
        tpcd("sim", *SMALL, "-o", "-", written(tmp_path, "distortions", form)).stdout
        for form in (MAP, typed)
    ]
    assert frames[0] == frames[1]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("gain", "sector,row,pad,gain\n"),
        ("pads", "sector,row,pad,status"),
        ("gain", np.ones((0, 4))),
    ],
)
def test_a_file_that_sets_nothing_gets_a_warning(tpcd, tmp_path, kind, content):
    log = tpcd("config", written(tmp_path, kind, content)).stderr
    assert log.startswith(f"tpcd: warning: calibration.{kind}: {tmp_path / 'file'} sets nothing")
    assert tpcd("config", written(tmp_path, "gain", GAIN)).stderr == ""


CYLINDER = [(99 * np.cos(i), 99 * np.sin(i), 9 * i - 250, 0, 0, 1) for i in range(55)]
REFUSALS = [
    ("gain", "", ":1: no header so far names the columns sector,row,pad,gain"),
    ("gain", GAIN.replace("pad", "pod"), ":2: no header so far names the columns sector,row,pad,"),
    ("gain", GAIN.replace("gain", "gain,gain"), ":1: two columns are called gain"),
    ("gain", GAIN.encode("utf-16-le"), ": neither UTF-8 text nor what numpy.save writes"),
    ("gain", b"PK\3\4\0", "a spreadsheet or an archive"),
    ("gain", "sector,row,pad,gain\n1,1,1,-", ':2: gain is "-", not a plain number'),
    ("gain", "0,3,8,1\n" + GAIN, ":1: no header so far"),
    ("gain", GAIN + "0,3,8,\uff12", "; it has the character U+FF12"),
    ("gain", GAIN.replace("pad", "pad (from 1)"), ":1: pad cannot have the unit (from 1)"),
    ("field", "x,y,z,bx,by,bz (T)\n", ":1: bz cannot have the unit (T); divide the field by"),
    ("field", 'x,y,z,bx,by,bz\n"1,250",0,0,0,0,1', ':2: x is "1,250", whose comma may mark'),
    ("gain", GAIN + "0,3,8,0,5", ":3: 5 fields, where the header has 4"),
    ("gain", GAIN + "0,3,8", ':3: gain is "", not a plain number'),
    ("gain", GAIN + "0,3,8,nan", ':3: gain is "nan", not a plain number'),
    ("gain", GAIN + "#REF!,3,8,1", ':3: sector is "#REF!", not a plain number'),
    ("gain", GAIN + '0,3,8,"1', ":3: a quotation mark"),
    ("gain", GAIN + "0,3,8,0", ":3: gain is 0, outside 0.125 to 8"),
    ("gain", GAIN + "36,3,8,1", ":3: sector is 36, outside 0 to 35"),
    ("gain", GAIN + "0,152,8,1", ":3: row is 152, outside 0 to 151"),
    ("gain", GAIN + "0,0,66,1", ":3: pad is 66, but row 0 has pads 0 to 65"),
    ("gain", GAIN + "0,0,1.5,1", ":3: pad is 1.5, not a whole number"),
    ("gain", GAIN + "0,3,7,1", ":3: sector 0, row 3, pad 7 is listed twice, with 0.5 and 1"),
    ("gain", ONE_PAD, ": the shape is (1, 152, 138), but the detector's pads need (36, 152, 138)"),
    ("gain", changed(np.ones(PADS), (5, 6, 7), np.nan), "[5, 6, 7]: gain is nan"),
    ("gain", np.ones((2, 3)), ": the shape is (2, 3), not (N, 4)"),
    ("gain", np.ones((2, 4), complex), ": not a plain array"),
    ("gain", npy(np.ones((2, 4)))[:-1], ": 63 bytes of values, where the shape (2, 4) needs 64"),
    ("gain", npy(np.ones((2, 4)))[:40], ": the .npy header is damaged"),
    ("pads", "sector,row,pad,status\n0,0,0,hot", ':2: status is "hot", not good (0), dead (1) or'),
    ("pads", np.array([[0, 0, 0, -1]], "i1"), "[0]: status is -1, outside 0 to 2"),
    ("field", FIELD * [1, 1, 1, 5, 5, 5], "; divide the field by field.bz"),
    ("field", FIELD[:9], ": the points do not determine the field at ("),
    ("field", np.array(CYLINDER), ": the points do not determine"),
    ("field", FIELD / [100, 100, 100, 1, 1, 1], ": the points do not determine"),
    ("field", as_csv("field", changed(FIELD, (21, 4), 0.1)), ":23: the best quadratic misses"),
    ("distortions", MAP[:0], ": no knots"),
    ("distortions", MAP[1:], ": 47 knots, but 2 sides with 4 r, 3 phi and 2 z make 48"),
    ("distortions", changed(MAP, 7, MAP[3]), ": 47 knots, but 2 sides with 4 r, 3 phi and 2 z"),
    ("distortions", changed(MAP, np.s_[7, :4], MAP[2, :4]), "[7]: this knot is listed twice"),
    ("distortions", changed(MAP, (5, 1), 90), "[5]: r is 90, but the file's 5 values of it must"),
    ("distortions", abs(MAP), "[25]: z is 250, which is not on side C"),
    ("distortions", MAP[MAP[:, 1] > 80], ": r runs from 140 to 260 cm, but the rows from 85.225"),
    ("distortions", MAP * [1, 1, 1, 0.5, 1, 1, 1], ": |z| runs from 0 to 125 cm, not from 0 to"),
    ("distortions", MAP * [1, 1, 57, 1, 1, 1, 1], "; angles are in radians"),
    ("distortions", MAP * [1, 1, 1, 1, 10, 1, 1], "outside -20 to 20"),
    ("distortions", changed(distortion_table(space_charge), (500, 4), -12), "it may fold"),
]


@pytest.mark.parametrize("number", range(len(REFUSALS)))
def test_a_file_that_does_not_fit_is_refused_with_place_and_cause(tpcd, tmp_path, number):
    kind, content, cause = REFUSALS[number]
    message = tpcd("config", written(tmp_path, kind, content), status=2).stderr
    assert message.startswith(f"tpcd: error: calibration.{kind}: {tmp_path / 'file'}")
    assert cause in message


def test_the_scale_counts_toward_folding(tpcd, tmp_path):
    flag = written(tmp_path, "distortions", distortion_table(space_charge) * [1, 1, 1, 1, 3, 1, 1])
    tpcd("config", flag)
    assert (
        "may fold" in tpcd("config", flag, "--set=calibration.distortion_scale=-4", status=2).stderr
    )


def test_a_file_that_cannot_be_read_is_named(tpcd, tmp_path):
    for path, cause in [(tmp_path / "absent", "No such file"), (tmp_path, "Is a directory")]:
        assert (
            f"{path}: {cause}" in tpcd("config", f"--set=calibration.pads={path}", status=2).stderr
        )


def test_calibrated_results_are_the_same_bytes_everywhere(tpcd, tpcd_strict, tmp_path, rng):
    keys = settings(saved(tmp_path, **every_kind(rng)))
    frame = unpack(tpcd("sim", *SMALL, "--dndeta", 18, "-o", "-", *keys).stdout)
    expected = tpcd.reco(frame, *keys, "--threads", 1, "--lanes", 1).stdout
    assert unpack(expected)[1]["count"] > 30
    assert tpcd.reco(frame, *keys, "--threads", 3).stdout == expected
    assert tpcd_strict.reco(frame, *keys, "--backend", "cuda").stdout == expected


def simulated(tpcd, *arguments):
    messages = unpack(tpcd("sim", *SMALL, "--truth", "-o", "-", *arguments).stdout)
    return [np.frombuffer(m["data"], DIGIT) for m in of_type(messages, "digits")], messages[-2:]


def test_the_simulator_gives_pads_their_flaws(tpcd, tmp_path):
    status = changed(changed(np.zeros(PADS), np.s_[:, 20], 1), (3, 40, 5), 2)
    keys = saved(tmp_path, gain=changed(np.ones(PADS), np.s_[:, 60:], 2), pads=status)
    plain, flawed = np.hstack(simulated(tpcd)[0]), simulated(tpcd, *settings(keys))[0]
    noisy = flawed[3][(flawed[3]["row"] == 40) & (flawed[3]["pad"] == 5)]
    assert len(noisy) == pytest.approx(0.38 * 540, rel=0.2)
    flawed = np.hstack(flawed)
    assert 20 in plain["row"]
    assert 20 not in flawed["row"]
    assert np.array_equal(plain[plain["row"] < 20], flawed[flawed["row"] < 20])
    # As many digits as before now lie above twice the charge.
    above = [((d["row"] >= 60) & (d["charge"] > q)).sum() for d, q in [(plain, 320), (flawed, 640)]]
    assert above[1] == pytest.approx(above[0], rel=0.02)


def test_the_simulator_displaces_charge_as_the_manual_says(tpcd, tmp_path):
    beam = ["--system", "beam", "--particles", 1, "--set=field.bz=0"]
    keys = saved(tmp_path, distortions=distortion_table(lambda r, phi, z: (0.75, 0.416, 0.515)))
    keys |= {"calibration.distortion_scale": 2, "drift.time_offset": 5 * 0.1996}
    (plain, truth), (moved, moved_truth) = (
        simulated(tpcd, *beam, *k) for k in ([], settings(keys))
    )

    def centre(sector, row):
        part = sector[sector["row"] == row]
        return [np.average(part[axis], weights=part["charge"]) for axis in ("pad", "time")]

    # Rows 3 and 5 are equally wide. Two rows out, two pads up, and five bins late less two.
    assert np.subtract(centre(moved[0], 5), centre(plain[0], 3)) == pytest.approx([2, 3], abs=0.6)
    assert moved_truth[1] == truth[1], "the collision stays where it was"
