"""A minimum-ionising particle has a dE/dx of 50, whatever the detector and its state."""

import numpy as np
import pytest

from messages import column, pack, unpack

CHAMBER = {
    "detector.sides": 1,
    "detector.sectors_per_side": 1,
    "detector.drift_length": 60,
    "detector.regions": "60 100 1 0.5",
    "detector.pads": "100x60",
    "detector.inner_material": 0,
    "field.bz": 0,
}


def pions(tpcd, keys, particles=10, frames=20):
    settings = [f"--set={key}={value}" for key, value in (CHAMBER | keys).items()]
    bins = 30 + round(60 / 2.58 / keys.get("readout.bin", 0.1996))
    beam = ["--system", "beam", "--trigger", "--momentum", 0.6, "--particles", particles]
    digits = tpcd("sim", *beam, "--frames", frames, "--bins", bins, *settings, "-o", "-").stdout
    results = [m for m in unpack(tpcd.reco([digits], *settings).stdout) if m["type"] == "tracks"]
    long = np.concatenate([column(m, "ndf") > 50 for m in results])
    assert long.sum() > 0.6 * particles * frames
    names = ("dedx", "sigma_dedx", "dedx_qmax")
    return [np.concatenate([column(m, name) for m in results])[long] for name in names]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"readout.gain": 1000},
        {"readout.gain": 4000},
        {"readout.bin": 0.1},
        {"readout.bin": 0.1, "readout.shaping_delay": 0.4},
        {"gas.preset": "ar-cf4", "readout.gain": 1000},
        {"detector.regions": "60 100 0.5 0.2", "detector.pads": "250x60"},
        {"detector.regions": "60 100 0.5 0.2", "detector.pads": "250x60", "readout.gain": 6000},
    ],
    ids=str,
)
def test_the_scale_and_the_error_hold_on_any_detector(tpcd, keys):
    dedx, sigma, from_peaks = pions(tpcd, keys)
    assert np.median(dedx) == pytest.approx(50, abs=2.5)
    assert np.median(from_peaks) == pytest.approx(50, abs=8)
    pull = np.log(dedx / np.median(dedx)) * dedx / sigma
    assert np.percentile(abs(pull), 68.3) == pytest.approx(1, abs=0.25)


def test_listed_dead_pads_and_a_crowd_do_not_move_it(tpcd, tmp_path):
    dead = np.argwhere(np.random.default_rng(1).random((60, 100)) < 0.1)
    path = tmp_path / "pads.csv"
    path.write_text("sector,row,pad,status\n" + "".join(f"0,{r},{p},dead\n" for r, p in dead))
    plain = np.median(pions(tpcd, {}, frames=40)[0])
    flawed = np.median(pions(tpcd, {"calibration.pads": path}, frames=40)[0])
    crowded = np.median(pions(tpcd, {}, particles=120, frames=4)[0])
    assert (flawed, crowded) == pytest.approx((plain, plain), rel=0.025)


def test_a_gas_gives_defaults_that_keys_override(tpcd):
    printed = tpcd("config", "--set=gas.ionisations=30", "--set=gas.preset=P10").stdout.decode()
    assert {"preset = p10", "ionisations = 30", "density = 0.001563"} < set(printed.splitlines())
    assert "bethe_bloch_2 = 9.832\n" in printed


def test_a_wrong_gas_or_curve_is_named(tpcd):
    assert "the nearest is ar-co2" in tpcd("config", "--set=gas.preset=ar-c02", status=2).stderr
    assert "must be about 1" in tpcd("config", "--set=gas.bethe_bloch_1=4").stderr


@pytest.mark.parametrize(("charge", "name"), [("qtot", "dedx"), ("qmax", "dedx_qmax")])
def test_given_clusters_without_a_charge_leave_it_unknown(tpcd, charge, name):
    settings = [f"--set={key}={value}" for key, value in CHAMBER.items()]
    beam = ["--system", "beam", "--trigger", "--particles", 5, "--bins", 150]
    digits = tpcd("sim", *beam, *settings, "-o", "-").stdout
    clusters, before = unpack(tpcd.reco([digits], *settings).stdout)
    clusters[charge] = bytes(len(clusters[charge]))
    after = unpack(tpcd.reco([pack([clusters])], *settings).stdout)[1]
    assert column(before, name).min() > 20
    assert set(column(after, name)) == {0}
    assert charge == "qtot" or column(after, "dedx") == pytest.approx(column(before, "dedx"))
