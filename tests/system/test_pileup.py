"""Triggered frames that also hold the tracks of earlier and later collisions."""

import numpy as np
import pytest

from messages import column, of_type, unpack

LENGTH, TRIGGER = 50, 3
SHORT = [f"--set=detector.drift_length={LENGTH}", "--set=collisions.sigma_z=12"]
PILEUP = "--set=trigger.pileup=true"


@pytest.fixture(scope="module")
def collision(tpcd):
    """The digits of a collision in time bin 20, without a trigger."""
    run = ["--rate", 0, "--dndeta", 150, "--bins", 140, "--seed", 5, "-o", "-"]
    return of_type(unpack(tpcd("sim", *SHORT, *run).stdout), "digits")


def tracks_at(tpcd, digits, time0, *arguments):
    triggered = [message | {"time0": float(time0)} for message in digits]
    return tpcd.reco(triggered, *SHORT, *arguments).stdout


def beyond_volume(tracks):
    """In cm, of the further end."""
    z = np.stack([column(tracks, "z"), column(tracks, "outer_z")])
    sides = column(tracks, "sides")
    depth = np.where(sides == 3, abs(z), z * np.where(sides == 1, 1, -1))
    return np.maximum(-depth, depth - LENGTH).max(axis=0)


@pytest.mark.parametrize("time0", [0, 40])
def test_a_track_that_cannot_be_the_triggers_gets_its_own_time(tpcd, collision, time0):
    plain = unpack(tracks_at(tpcd, collision, time0))[1]
    assert (column(plain, "time0_source") == TRIGGER).all()
    assert (beyond_volume(plain) > 1).sum() > 10

    tracks = unpack(tracks_at(tpcd, collision, time0, PILEUP))[1]
    source, time = column(tracks, "time0_source"), column(tracks, "time0")
    assert beyond_volume(tracks)[source == TRIGGER].max() <= 1
    assert np.quantile(beyond_volume(tracks), 0.98) <= 1
    assert (time[source == TRIGGER] == time0).all()
    assert (column(tracks, "sigma_time0")[source != TRIGGER] > 0).all()
    assert (source == 0).sum() > 10
    assert (source == 1).sum() > 2
    assert np.median(time[source == 1]) == pytest.approx(20, abs=0.3)
    looper_crosses = (column(tracks, "legs") > 1) & (column(tracks, "sides") == 3)
    assert looper_crosses.sum() > 1
    assert (source[looper_crosses] == 1).all()
    assert time[looper_crosses] == pytest.approx(20, abs=0.3)


def test_the_triggers_own_tracks_keep_its_time(tpcd, collision):
    tracks = unpack(tracks_at(tpcd, collision, 20, PILEUP))[1]
    own = column(tracks, "time0_source") == TRIGGER
    assert own.mean() > 0.99
    assert (own & (column(tracks, "sides") == 3)).sum() > 2


def test_a_gpu_gives_the_same_bytes(tpcd, tpcd_strict, collision):
    strict = tracks_at(tpcd_strict, collision, 0, PILEUP, "--backend", "cuda")
    assert strict == tracks_at(tpcd, collision, 0, PILEUP)
