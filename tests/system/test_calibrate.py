"""`tpcd calibrate` as a command: what it reads, writes and refuses."""

import re

import pytest

from harness import ROOT, keys_of

FIELD = ROOT / "tests/data/calibration-v1/field.csv"


def test_what_was_given_stays_and_the_folder_can_move(tpcd, digits_file, tmp_path):
    name = 'map "b" #2.csv'
    (tmp_path / name).write_bytes(FIELD.read_bytes())
    given = [f"--set=calibration.field={name}", "--set=fit.outlier_chi2=11"]
    tpcd("calibrate", digits_file, "-o", "out", *given, cwd=tmp_path)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    keys = keys_of(tpcd("config", "--config", moved / "calibration.ini").stdout)
    assert keys["fit.outlier_chi2"] == "11"
    assert keys["calibration.field"] == f"'{tmp_path.resolve()}/{name}'"
    assert "3 frames" in (moved / "report.html").read_text()
    assert not list(moved.glob("clusters*"))


@pytest.mark.parametrize("name", ["a\nb", "\"'\u201c\u201d\u2019"])
def test_a_path_that_no_ini_file_can_hold_is_refused_first(tpcd, digits_file, tmp_path, name):
    here = tmp_path / name
    here.mkdir()
    (here / "field.csv").write_bytes(FIELD.read_bytes())
    (here / "given.ini").write_text("calibration.field = field.csv")
    for command in [
        ["calibrate", digits_file, "-o", "out", "--config=given.ini"],
        ["config", "--config", here / "given.ini"],
    ]:
        done = tpcd(*command, cwd=here, status=1)
        assert "calibration.field: an INI file cannot hold" in done.stderr
    assert not list((here / "out").iterdir())


def test_it_overwrites_nothing_that_it_reads(tpcd, digits_file, tmp_path):
    ini = tmp_path / "calibration.ini"
    ini.write_text("[field]\nbz = 2\n")
    done = tpcd("calibrate", digits_file, "--config", ini, "-o", tmp_path, status=1)
    assert "is the configuration file" in done.stderr
    assert ini.read_text() == "[field]\nbz = 2\n"


def test_bad_input_is_named(tpcd, digits_file, tmp_path):
    assert "several times" in tpcd("calibrate", "-", "-o", tmp_path, status=2).stderr
    assert "absent" in tpcd("calibrate", "absent", "-o", tmp_path, status=1).stderr
    assert "cannot write in" in tpcd("calibrate", digits_file, "-o", digits_file, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_omega_tau_follows_the_field_and_changes_no_result(tpcd, digits_file, expected):
    def value(*flags):
        return float(keys_of(tpcd("config", *flags).stdout)["gas.omega_tau"])

    assert value("--set=field.bz=2.50334") == pytest.approx(0.16)
    assert value("--set=field.bz=2.50334", "--set=gas.omega_tau=-1") == -1
    assert tpcd("reco", digits_file, "-o", "-", "--set=gas.omega_tau=2").stdout == expected


def test_a_bad_reference_file_is_named(tpcd, digits_file, tmp_path):
    path = tmp_path / "outside.csv"
    path.write_text("frame,time0,dca,phi,tgl,qpt,sigma\n0,20,0,1,0.5,2,0\n")
    done = tpcd("calibrate", digits_file, "-o", tmp_path, "--reference", path, status=1)
    assert "outside.csv:2: sigma" in done.stderr


ONE_SECTOR = ["--set=detector.sides=1", "--set=detector.sectors_per_side=1"]
BEAM = ["--system", "beam", "--bins", 120, *ONE_SECTOR]


def test_input_that_is_left_out_is_told_once(tpcd, tmp_path):
    digits, clusters, cut = (tmp_path / name for name in ["digits", "clusters", "cut"])
    other = "--set=detector.preset=alice-run1"
    tpcd("sim", *BEAM, other, "--frames", 2, "-o", digits)
    tpcd("reco", digits, *ONE_SECTOR, other, "--backend=cpu", "-o", clusters)
    cut.write_bytes(digits.read_bytes()[:-9])

    def log(path, status=0):
        flags = [*ONE_SECTOR, "--backend=cpu", "-o", tmp_path / "out"]
        return tpcd("calibrate", path, *flags, status=status).stderr

    lost = re.search("digits outside .*", tpcd("reco", digits, *ONE_SECTOR, "-o", "-").stderr)[0]
    assert re.findall("digits outside .*", log(digits)) == [lost]
    assert log(clusters).count("a detector with 159 rows, and this one has 152") == 1
    assert log(cut, status=1).count("is cut short") == 1


def test_a_failed_run_leaves_no_old_settings_beside_new_files(tpcd, tmp_path):
    raw, out = tmp_path / "raw.tpc", tmp_path / "out"
    small = [*ONE_SECTOR, "--set=detector.regions=8 100 1 0.4", "--set=detector.pads=16x8"]
    tpcd("sim", *BEAM, *small, "--unsuppressed", "--set=readout.pedestal=70", "-o", raw)
    tpcd("calibrate", raw, *small, "--backend=cpu", "-o", out)
    (out / "report.html").unlink()
    (out / "report.html").mkdir()
    tpcd("calibrate", raw, *small, "--backend=cpu", "-o", out, status=1)
    assert sorted(path.name for path in out.iterdir()) == ["pedestals.npy", "report.html"]
