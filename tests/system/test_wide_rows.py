"""Rows of more than 256 pads, and the encoding of their digits."""

import json

import numpy as np
import pytest

from harness import ROOT
from messages import DIGIT, column, digits, unpack

WIDE = np.dtype([(name, "<u2") for name in DIGIT.names])
CHAMBER = ["--set=detector.sides=1", "--set=detector.sectors_per_side=1"]
CHAMBER += ["--set=detector.regions=2 300 1 0.1", "--set=detector.pads=2048x2"]
CLUSTER_VALUES = ["row", "time", "qmax", "qtot", "sigma_pad", "sigma_time", "flags"]


def wide(cells, **keys):
    return digits(0, encoding="wide", **keys) | {"data": np.array(cells, WIDE).tobytes()}


def test_a_patch_gives_the_same_clusters_anywhere_on_a_row(tpcd, tpcd_strict, rng, tmp_path):
    """The narrow detector has the CPU's own form of the cluster finder."""
    time, pad = np.nonzero(rng.random((100, 200)) < 0.4)
    charge = rng.integers(16, 900, len(pad))
    gains = rng.uniform(0.7, 1.3, 256)
    status = (rng.random(256) < 0.03) * rng.integers(1, 3, 256)

    def clusters(program, shift, pads, *arguments):
        for name, table, rest in [("gain", gains, 1), ("pads", status, 0)]:
            line = np.pad(table, (shift, pads - 256 - shift), constant_values=rest)
            np.save(tmp_path / f"{name}.npy", np.tile(line, (1, 2, 1)).astype("f4"))
            arguments += (f"--set=calibration.{name}={tmp_path / name}.npy",)
        cells = list(zip(time, [1] * len(pad), pad + 28 + shift, charge, strict=True))
        message = wide(cells) if pads > 256 else digits(0, cells=cells)
        done = program.reco([message], *CHAMBER, f"--set=detector.pads={pads}x2", *arguments)
        return unpack(done.stdout)[0]

    narrow = clusters(tpcd, 0, 256)
    assert narrow["count"] > 1000
    for shift in [130, 1792]:
        found = clusters(tpcd, shift, 2048)
        assert np.array_equal(column(found, "pad"), column(narrow, "pad") + shift)
        assert all(found[name] == narrow[name] for name in CLUSTER_VALUES)
    assert clusters(tpcd_strict, 1792, 2048, "--backend", "cuda") == found


def test_the_encodings_may_be_mixed_in_any_detector(tpcd, frame):
    def halves(message):
        records = np.frombuffer(message["data"], DIGIT)
        yield message | {"part": 0, "parts": 2, "data": records[::2].tobytes()}
        other = {"encoding": "wide", "data": records[1::2].astype(WIDE).tobytes()}
        yield message | {"part": 1, "parts": 2} | other

    mixed = [half for message in frame for half in halves(message)]
    assert tpcd.reco(mixed).stdout == tpcd.reco(frame).stdout


def test_wide_digits_outside_the_detector_are_counted(tpcd):
    strays = [(5, 0, 2048, 800), (5, 256, 9, 800), (5, 65535, 65535, 800), (100, 0, 9, 800)]
    done = tpcd.reco([wide([(5, 1, 2047, 800), *strays])], *CHAMBER)
    assert column(unpack(done.stdout)[0], "pad").tolist() == [2047]
    assert "digits outside the frame or the detector: 4" in done.stderr
    longer = tpcd("config", *CHAMBER, "--set=detector.pads=2049x2", status=2)
    assert "1 to 2048 pads" in longer.stderr


def test_a_chamber_of_540_pads_finds_its_beam(tpcd, tmp_path):
    chamber = ["--config", ROOT / "config" / "wide-chamber.ini"]
    beam, results = tmp_path / "beam.tpc", tmp_path / "tracks.tpc"
    run = ["--system", "beam", "--trigger", "--bins", 200, "--frames", 60, "--truth"]
    tpcd("sim", *chamber, *run, "-o", beam)
    tpcd("reco", *chamber, beam, "-o", results)
    found = json.loads(tpcd("qa", results, "--truth", beam, "--json").stdout)["figures"]
    assert found["primaries"] > 150
    assert found["efficiency"] > 97
    for name in ["y", "z", "snp", "tgl", "qpt"]:
        assert found[f"pull_{name}"] == pytest.approx(1, abs=0.3), name


def test_stored_wide_digits_still_give_their_track(tpcd):
    stored = (ROOT / "tests" / "data" / "digits-wide-v1.tpc").read_bytes()
    done = tpcd.reco([stored], "--config", ROOT / "config" / "wide-chamber.ini")
    assert done.stderr.startswith("tpcd: 1 frame, 210 digits, ")
    assert "warning" not in done.stderr
    assert unpack(done.stdout)[1]["count"] == 1
