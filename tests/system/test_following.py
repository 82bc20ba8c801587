"""What a frame measures of its own conditions: the verdict on its calibration, and following."""

import json

import numpy as np
import pytest

from flaws import distortion_table, saved, settings, space_charge
from harness import ROOT
from messages import column, empty_frame, of_type, pack, renumbered, unpack, without

VELOCITY, GAIN = 2.58, 2000
COLLISION_BIN = 20
FOLLOW = "--set=calibration.follow=true"
WARNING = "frames whose calibration is off: 1"


def simulate(tpcd, *options):
    return unpack(tpcd("sim", "--noise", 0, *options, "-o", "-").stdout)


def one_collision(tpcd, *options, dndeta=100):
    return simulate(tpcd, "--rate", 0, "--bins", 540, "--dndeta", dndeta, *options)


def tracks_of(done):
    return of_type(unpack(done.stdout), "tracks")


def clusters_of(tpcd, digits):
    return of_type(unpack(tpcd.reco(digits).stdout), "clusters")


def velocity(factor):
    return f"--set=drift.velocity={factor * VELOCITY}"


def scale(value):
    return f"--set=calibration.distortion_scale={value}"


@pytest.fixture(scope="module")
def plain(tpcd):
    return clusters_of(tpcd, one_collision(tpcd))


@pytest.fixture(scope="module")
def the_map(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    return settings(saved(folder, distortions=distortion_table(space_charge)))[0]


@pytest.fixture(scope="module")
def distorted(tpcd, the_map):
    return one_collision(tpcd, the_map, "--truth", dndeta=200)


@pytest.fixture(scope="module")
def quality(tpcd, distorted, tmp_path_factory):
    truth = tmp_path_factory.mktemp("truth") / "truth.tpc"
    truth.write_bytes(pack(distorted))

    def figures(done):
        report = tpcd("qa", "-", "--truth", truth, "--json", input=done.stdout)
        return json.loads(report.stdout)["figures"]

    return figures


@pytest.fixture(scope="module")
def with_true_map(tpcd, distorted, the_map):
    return tpcd.reco(distorted, the_map)


def test_a_right_calibration_is_good(with_true_map):
    check = tracks_of(with_true_map)[0]["calibration_check"]
    assert check["verdict"] == "good"
    assert check["tracks"] > 200
    assert check["dca_pull"] == pytest.approx(1, abs=0.25)
    assert abs(check["drift_error"]) < 0.001
    assert "calibration" not in with_true_map.stderr


def test_frames_that_cannot_tell_say_so_and_keep_the_configured_values(tpcd):
    chamber = ["--config", ROOT / "config" / "test-beam.ini"]
    beam = ["--system", "beam", "--particles", 40, "--bins", 540]
    for digits, options in [
        (empty_frame(), []),
        (one_collision(tpcd, dndeta=3), []),
        (simulate(tpcd, *beam), []),
        (simulate(tpcd, *beam, *chamber), chamber),
    ]:
        done = tpcd.reco(digits, *options, FOLLOW, velocity(1.01))
        (tracks,) = tracks_of(done)
        conditions = tracks["conditions"]
        assert tracks["calibration_check"]["verdict"] == "unknown"
        assert "calibration" not in done.stderr
        assert conditions["drift_velocity"] == pytest.approx(1.01 * VELOCITY)
        assert conditions["sigma_drift_velocity"] is conditions["sigma_distortion_scale"] is None


@pytest.mark.parametrize("wrong_scale", [0, 0.7])
def test_a_wrong_map_warns_and_widens_the_errors(tpcd, distorted, the_map, wrong_scale):
    done = tpcd.reco(distorted, *([the_map, scale(wrong_scale)] if wrong_scale else []))
    (tracks,) = tracks_of(done)
    assert WARNING in done.stderr
    assert tracks["calibration_check"]["dca_pull"] > 2.5
    late = column(tracks, "collision_time") - COLLISION_BIN
    assert abs(late).min() > 0.2
    assert abs(late / column(tracks, "collision_sigma_time")).min() < 2


@pytest.mark.parametrize("kind", ["collision", "trigger", "pp"])
def test_a_wrong_velocity_warns_unless_it_is_followed(tpcd, plain, kind):
    frame = [{**m, "time0": COLLISION_BIN} for m in plain] if kind == "trigger" else plain
    if kind == "pp":
        frame = clusters_of(tpcd, simulate(tpcd, "--system", "pp", "--bins", 700))
    assert tracks_of(tpcd.reco(frame))[0]["calibration_check"]["verdict"] == "good"
    done = tpcd.reco(frame, velocity(1.03))
    assert WARNING in done.stderr
    assert tracks_of(done)[0]["calibration_check"]["drift_error"] == pytest.approx(-0.03, abs=0.01)
    if kind == "trigger":
        assert column(tracks_of(done)[0], "collision_sigma_time").tolist() == [0]

    (tracks,) = tracks_of(
        tpcd.reco(frame, velocity(1.03), f"--set=readout.gain={GAIN / 2}", FOLLOW)
    )
    conditions = tracks["conditions"]
    assert tracks["calibration_check"]["verdict"] == "good"
    assert conditions["sigma_drift_velocity"] < 0.001 * VELOCITY
    assert abs(conditions["drift_velocity"] - VELOCITY) < 3 * conditions["sigma_drift_velocity"]
    assert conditions["gain"] == pytest.approx(GAIN, rel=0.04)
    assert 50 < np.median(column(tracks, "dedx")) < 65


@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_the_velocity_of_another_gas_is_noticed(tpcd, plain, factor):
    triggered = [{**m, "time0": COLLISION_BIN} for m in plain]
    for frame, options in [(plain, []), (triggered, [FOLLOW])]:
        check = tracks_of(tpcd.reco(frame, velocity(factor), *options))[0]["calibration_check"]
        assert check["verdict"] == "off"
        assert check["drift_error"] == pytest.approx(1 - factor, abs=0.02)
    followed = tracks_of(tpcd.reco(plain, velocity(factor), FOLLOW))[0]["conditions"]
    assert followed["drift_velocity"] == pytest.approx(VELOCITY, rel=0.003)


@pytest.mark.parametrize("configured", [0.8, 1.25])
def test_following_finds_the_scale(tpcd, distorted, the_map, quality, with_true_map, configured):
    done = tpcd.reco(distorted, the_map, scale(configured), velocity(0.99), FOLLOW)
    conditions = tracks_of(done)[0]["conditions"]
    assert conditions["distortion_scale"] == pytest.approx(1, abs=0.015)
    assert conditions["sigma_distortion_scale"] < 0.01
    found, best = quality(done), quality(with_true_map)
    for name in ("sigma_y_mm", "sigma_pt_percent"):
        assert found[name] < 1.15 * best[name], name


def test_the_scale_may_vary_within_a_frame(tpcd, the_map, with_true_map):
    later_bins = 1500
    (first,) = of_type(unpack(with_true_map.stdout), "clusters")
    (second,) = clusters_of(tpcd, one_collision(tpcd, the_map, scale(0.8), dndeta=200))
    second["time"] = (column(second, "time") + np.float32(later_bins)).tobytes()
    both = {k: v + second[k] if isinstance(v, bytes) else v for k, v in first.items()}
    both |= {"count": first["count"] + second["count"], "bins": later_bins + 540}
    _, tracks = results = unpack(tpcd.reco([both], the_map, FOLLOW).stdout)
    times, scales = np.transpose(tracks["conditions"]["distortion_scale_knots"])
    found = np.interp([COLLISION_BIN, COLLISION_BIN + later_bins], times, scales)
    assert found == pytest.approx([1, 0.8], abs=0.02)
    assert tracks["calibration_check"]["dca_pull"] < 1.25

    def residuals(results, *options):
        done = tpcd("qa", "-", "--json", *options, input=pack(results))
        return json.loads(done.stdout)["figures"].get("rms_y_mm"), done.stderr

    # `qa` takes the scale at each track's time from the frame, and only the map from its options.
    best, _ = residuals([with_true_map.stdout], the_map)
    even = [m | {"conditions": without(m["conditions"], "distortion_scale_knots")} for m in results]
    assert residuals(results, the_map, scale(3))[0] < 1.05 * best < residuals(even, the_map)[0]
    rms, log = residuals(results)
    assert rms is None
    assert "no residuals: they need the distortion map" in log


def test_a_frame_brings_its_own_scale(tpcd, distorted, the_map, quality, with_true_map):
    digits = of_type(distorted, "digits")
    own = [{**digits[0], "distortion_scale": 1}, *digits[1:]]
    done = tpcd.reco(own + renumbered(digits, 1), the_map, scale(0.7))
    results = unpack(done.stdout)
    scales = [m["conditions"]["distortion_scale"] for m in of_type(results, "tracks")]
    assert scales == pytest.approx([1, 0.7])
    assert WARNING in done.stderr

    again = tpcd.reco(results[:1], the_map, scale(0.7), "--set=frames.stitch=true")
    assert tracks_of(again)[0]["y"] == results[1]["y"]
    assert quality(again)["sigma_y_mm"] < 1.05 * quality(with_true_map)["sigma_y_mm"]


@pytest.mark.parametrize(
    ("scales", "cause"),
    [([4.5], "is not a number from -4 to 4"), (["1"], "is not a number"), ([1, 2], "differs")],
)
def test_a_bad_scale_is_refused(tpcd, scales, cause):
    frame = empty_frame()
    for message, value in zip(frame, scales, strict=False):
        message["distortion_scale"] = value
    assert f"`distortion_scale` {cause}" in tpcd.reco(frame, status=1).stderr


def test_the_alarm_lasts_until_frames_are_good_again(start_node, plain, with_true_map):
    node = start_node()
    node.send(of_type(unpack(with_true_map.stdout), "clusters") + empty_frame(1))
    stats = node.wait_for(frames_done=2)
    assert "tracks miss the beam line" in stats["alarms"]["calibration_off"]
    assert stats["dca_pull"] > 2.5
    node.send(renumbered(plain, 2) + renumbered(plain, 3))
    assert "calibration_off" in node.wait_for(frames_done=4)["alarms"]
    node.send(renumbered(plain, 4))
    stats = node.wait_for(frames_done=5)
    assert not stats["alarms"]
    assert stats["calibration_verdicts"] == {"unknown": 1, "good": 3, "off": 1}
