"""The collision finder, judged by `tpcd qa` on simulated data."""

import json

import pytest

from harness import ROOT
from messages import of_type, unpack

VELOCITY = 2.58  # cm/µs


def judge(tpcd, folder, source, *config):
    digits, results = folder / "digits.tpc", folder / "results.tpc"
    tpcd("sim", *config, *source.split(), "--noise", 0.7, "--truth", "-o", digits)
    tpcd("reco", *config, digits, "-o", results, "--backend", "cpu")
    return json.loads(tpcd("qa", results, "--truth", digits, "--json").stdout)


def test_crowded_collisions_are_left_out_rather_than_invented(tpcd, tmp_path):
    report = judge(tpcd, tmp_path, "--system pp --bins 2000 --seed 21")
    figures = report["figures"]
    assert report["samples"]["collision_efficiency"] > 30
    assert figures["collision_efficiency"] > 60
    assert figures["collision_fakes"] < 3
    assert figures["collision_wrong_tracks"] < 12
    assert figures["sigma_time0_bins"] < 10
    for name in ("collision_pull_time", "collision_pull_z", "pull_time0"):
        assert figures[name] == pytest.approx(1, abs=0.35), name


def test_collisions_are_found_in_another_detector(tpcd, tmp_path):
    config = ["--config", ROOT / "config" / "barrel.ini"]
    report = judge(tpcd, tmp_path, "--rate 0 --dndeta 30 --bins 260 --frames 12", *config)
    assert report["samples"]["collision_efficiency"] == 12
    assert report["figures"]["collision_efficiency"] > 90
    assert report["figures"]["collision_fakes"] == 0


@pytest.mark.parametrize("factor", [0.99, 1.01])
def test_a_wrong_drift_velocity_shows_in_the_measured_one(tpcd, start_node, factor):
    source = ["--rate", 0, "--dndeta", 100, "--noise", 0.7, "--bins", 560, "--frames", 3]
    node = start_node("--set", f"drift.velocity={factor * VELOCITY}")
    node.send(of_type(unpack(tpcd("sim", *source, "-o", "-").stdout), "digits"))
    stats = node.wait_for(frames_done=3)
    assert stats["counters"]["collisions"] == 3
    assert stats["measured_drift_velocity"] == pytest.approx(VELOCITY, rel=1e-3)
