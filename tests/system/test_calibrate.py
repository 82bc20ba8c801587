"""`tpcd calibrate` as a command: what it reads, writes and refuses."""

import pytest

from harness import ROOT, keys_of

FIELD = ROOT / "tests/data/calibration-v1/field.csv"


def test_what_was_given_stays_and_the_folder_can_move(tpcd, digits_file, tmp_path):
    (tmp_path / "field.csv").write_bytes(FIELD.read_bytes())
    given = ["--set=calibration.field=field.csv", "--set=fit.outlier_chi2=11"]
    tpcd("calibrate", digits_file, "-o", "out", *given, cwd=tmp_path)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    keys = keys_of(tpcd("config", "--config", moved / "calibration.ini").stdout)
    assert keys["fit.outlier_chi2"] == "11"
    assert keys["calibration.field"] == f'"{tmp_path.resolve()}/field.csv"'
    assert "3 frames" in (moved / "report.html").read_text()
    assert not list(moved.glob("clusters*"))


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
