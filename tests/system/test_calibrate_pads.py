"""`tpcd calibrate` finds the flaws that `tpcd sim` gives to pads and chambers."""

import json

import numpy as np
import pytest

from flaws import saved, settings
from harness import keys_of

GOOD, DEAD, NOISY = range(3)
# Two chambers in a beam of minimum-ionising pions, which lights the middle pads.
PLANE = settings(
    {
        "detector.sides": 1,
        "detector.sectors_per_side": 1,
        "detector.drift_length": 200,
        "detector.regions": "20 100 0.75 0.42, 12 115.2 1.2 0.6",
        "detector.pads": "40x20 28x12",
        "detector.inner_material": 0,
        "collisions.enabled": "false",
    }
)
PLANE_SHAPE, LIT = (1, 32, 40), np.s_[0, :20, 10:30]
BEAM = ["--system=beam", "--momentum=0.45", "--particles=10", "--trigger", "--bins=440"]
RING = settings(
    {
        "detector.sides": 1,
        "detector.sectors_per_side": 5,
        "detector.drift_length": 60,
        "detector.regions": "16 50 0.75 1, 12 62.5 1.2 1",
        "detector.pads": "68x16 84x12",
        "collisions.enabled": "false",
        "detector.inner_material": 0,
    }
)
RING_SHAPE = (5, 28, 84)


def pads_of(shape, inner_rows, inner_pads, outer_pads):
    pads = np.where(np.arange(shape[1]) < inner_rows, inner_pads, outer_pads)
    return np.broadcast_to(np.arange(shape[2]) < pads[:, None], shape)


PLANE_PADS, RING_PADS = pads_of(PLANE_SHAPE, 20, 40, 28), pads_of(RING_SHAPE, 16, 68, 84)


def calibrate(tpcd, folder, detector, *arguments):
    """Simulates a run with these arguments, and calibrates it without them."""
    tpcd("sim", *detector, *arguments, "-o", folder / "run.tpc")
    done = tpcd("calibrate", folder / "run.tpc", *detector, "-o", folder / "out", "--backend=cpu")
    return keys_of(tpcd("config", "--config", folder / "out/calibration.ini").stdout), done.stderr


def by_pad(path, shape):
    table = np.load(path)
    values = np.full((*shape, table.shape[1] - 3), np.nan)
    values[tuple(table[:, :3].astype(int).T)] = table[:, 3:]
    return np.moveaxis(values, -1, 0)


def status_in(folder, shape):
    status = np.zeros(shape, int)
    for line in (folder / "pads.csv").read_text().split()[1:]:
        *place, word = line.split(",")
        status[tuple(map(int, place))] = {"dead": DEAD, "noisy": NOISY}[word]
    return status


def test_a_beam_gives_the_pads_gains_their_mean_and_the_attachment(tpcd, tmp_path):
    rng = np.random.default_rng(1)
    gain = rng.normal(1, 0.12, PLANE_SHAPE) * np.where(np.arange(32) < 20, 0.85, 1.15)[:, None]
    status = np.zeros(PLANE_SHAPE, "u1")
    status[0, [3, 9, 25], [15, 22, 14]], status[0, [5, 27], [1, 12]] = DEAD, NOISY
    flaws = saved(tmp_path, gain=gain, pads=status) | {
        "readout.gain": 2500,
        "drift.attachment": 0.004,
    }
    keys, _ = calibrate(tpcd, tmp_path, PLANE, *BEAM, "--frames=1200", *settings(flaws))
    assert (status_in(tmp_path / "out", PLANE_SHAPE) == status).all()
    assert float(keys["drift.attachment"]) == pytest.approx(0.004, abs=0.001)
    ratio = by_pad(tmp_path / "out/gain.npy", PLANE_SHAPE)[0] / gain
    ratio[status != GOOD] = np.nan
    inner, outer = ratio[LIT], ratio[0, 20:, 8:20]
    assert max(np.nanstd(inner), np.nanstd(outer)) < 0.055, "of 12%, from 400 clusters each"
    assert np.nanmean(inner) == pytest.approx(np.nanmean(outer), rel=0.02)
    assert np.nanmean(inner) * float(keys["readout.gain"]) == pytest.approx(2500, rel=0.06)


def test_collisions_give_the_chambers_gains_and_blocks_of_bad_pads(tpcd, tmp_path):
    rng = np.random.default_rng(2)
    chambers = rng.uniform(0.75, 1.25, (5, 2))
    gain = np.broadcast_to(np.repeat(chambers, [16, 12], axis=1)[..., None], RING_SHAPE)
    status = rng.choice(3, RING_SHAPE, p=[0.99, 0.008, 0.002]).astype("u1")
    status[1, 4], status[2, 20:22, :15], status[3, 8:10, 20:32] = DEAD, DEAD, NOISY
    flaws = settings(saved(tmp_path, gain=gain, pads=status))
    run = ["--rate=0", "--dndeta=100", "--bins=150", "--frames=150", "--trigger"]
    _, log = calibrate(tpcd, tmp_path, RING, *run, *flaws)
    found = status_in(tmp_path / "out", RING_SHAPE)
    assert not found[status == GOOD].any()
    assert (found == status)[RING_PADS & (status != GOOD)].mean() >= 0.99
    (measured,) = by_pad(tmp_path / "out/gain.npy", RING_SHAPE)
    ratio = measured[:, [0, 16], 0] / chambers
    assert ratio.std() / ratio.mean() < 0.015
    assert (measured[:, :16, :68] == measured[:, :1, :1]).all(), "the pads of a chamber are alike"
    assert "times the data" in log


@pytest.mark.parametrize("seed", [1, 2, 8])
def test_a_few_tracks_give_the_gain_of_a_kind_of_chamber(tpcd, tmp_path, seed):
    ring = [*RING, "--set=detector.sectors_per_side=20", "--set=detector.pads=16x16 20x12"]
    gain = np.ones((20, 28, 20)) * np.where(np.arange(28) < 16, 1.4, 1)[:, None]
    run = ["--rate=0", "--dndeta=100", "--bins=150", "--trigger", f"--seed={seed}"]
    calibrate(tpcd, tmp_path, ring, *run, *settings(saved(tmp_path, gain=gain)))
    (measured,) = by_pad(tmp_path / "out/gain.npy", gain.shape)
    assert measured[:, 0, 0] / measured[:, 16, 0] == pytest.approx(1.4, rel=0.12)


def test_collisions_give_the_chambers_places(tpcd, tmp_path):
    spread = [0.1, 0.1, 0.1, 0.0025]
    motions = np.random.default_rng(4).normal(0, spread, (18, 4, 4))
    flaws = settings(saved(tmp_path, alignment=np.dstack([*np.indices((18, 4)), motions])))
    run = ["--rate=0", "--dndeta=250", "--bins=540", "--frames=4"]
    calibrate(tpcd, tmp_path, ["--set=detector.sides=1"], *run, *flaws)
    table = np.loadtxt(tmp_path / "out/alignment.csv", delimiter=",", skiprows=1)
    errors = (table[:, 2:].reshape(motions.shape) - motions).std(axis=(0, 1))
    assert (errors / spread < [0.5, 0.5, 0.35, 0.35]).all()


def test_a_flawless_detector_is_left_alone(tpcd, tmp_path):
    keys, _ = calibrate(tpcd, tmp_path, PLANE, *BEAM, "--frames=200")
    assert (keys["readout.gain"], keys["drift.attachment"]) == ("2000", "0.00125")
    assert {keys[f"calibration.{kind}"] for kind in ("gain", "pads", "pedestals")} == {'""'}
    assert keys["errors.angle"] == "0.02"


@pytest.mark.parametrize("counting", [0.02, 8])
def test_errors_that_are_far_off_come_to_pulls_of_1(tpcd, tmp_path, counting):
    def pulls(*flags):
        tracks = tpcd("reco", run, "-o", "-", "--backend=cpu", *flags).stdout
        report = json.loads(tpcd("qa", "-", "--truth", run, "--json", input=tracks).stdout)
        return np.array([report["figures"][f"pull_{axis}"] for axis in ("y", "z", "snp", "tgl")])

    run = tmp_path / "run.tpc"
    wrong = [*PLANE, *settings({f"errors.counting_{axis}": counting for axis in "yz"})]
    calibrate(tpcd, tmp_path, wrong, *BEAM, "--particles=4", "--frames=150", "--truth")
    assert abs(pulls(*wrong) - 1).min() > 0.3
    assert abs(pulls("--config", tmp_path / "out/calibration.ini") - 1).max() < 0.2


def test_an_unsuppressed_run_with_tracks_gives_pedestals_and_noise(tpcd, tmp_path):
    rng = np.random.default_rng(3)
    pedestal, noise = rng.uniform(40, 100, PLANE_SHAPE), rng.uniform(0.6, 1.6, PLANE_SHAPE)
    status = rng.choice(3, PLANE_SHAPE, p=[0.96, 0.02, 0.02]).astype("u1") * PLANE_PADS
    flaws = saved(tmp_path, pedestals=np.stack([pedestal, noise], -1), pads=status)
    calibrate(tpcd, tmp_path, PLANE, *BEAM, "--frames=2", "--unsuppressed", *settings(flaws))
    assert (status_in(tmp_path / "out", PLANE_SHAPE) == status).all()
    found = by_pad(tmp_path / "out/pedestals.npy", PLANE_SHAPE)
    good = PLANE_PADS & (status == GOOD)
    assert np.sqrt(np.mean((found[0] - pedestal)[good] ** 2)) < 0.06
    assert np.sqrt(np.mean((found[1] / noise - 1)[good] ** 2)) < 0.05
