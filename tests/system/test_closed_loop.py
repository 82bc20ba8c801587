"""The simulator spoils a frame with every effect at once. Each correction must be needed, and all
of them together must restore the quality of the same collisions in a flawless detector."""

import json

import numpy as np
import pytest

from flaws import PADS, every_kind, run_examples, saved, settings
from harness import ROOT
from messages import DIGIT, of_type, unpack

COLLISIONS = ["--rate", 0, "--dndeta", 300, "--bins", 540, "--frames", 3, "--noise", 0.8]
RESOLUTIONS = ["sigma_y_mm", "sigma_z_mm", "sigma_snp_e3", "sigma_tgl_e3", "sigma_pt_percent"]


@pytest.fixture(scope="module")
def simulate(tpcd, tmp_path_factory):
    """Returns a function that gives qa's figures for the frames, reconstructed with some flags."""
    paths = []

    def start(*arguments):
        digits = tmp_path_factory.mktemp("loop") / "digits.tpc"
        paths.append(digits)
        tpcd("sim", "--truth", "-o", digits, *arguments)

        def judge(*flags):
            tracks = tpcd("reco", digits, "-o", "-", "--backend", "cpu", *flags).stdout
            report = tpcd("qa", "-", "--truth", digits, "--json", input=tracks).stdout
            return json.loads(report)["figures"]

        return judge

    yield start
    for path in paths:
        path.unlink()


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    rng = np.random.default_rng(1)
    files = every_kind(rng)
    files["gain"] *= rng.uniform(0.75, 1.25, (36, 1, 1))
    files["pads"] = rng.choice(3, PADS, p=[0.995, 0.002, 0.003]).astype("u1")
    assert np.linalg.norm(files["distortions"][:, 4:], axis=1).max() > 5
    files["distortions"][:, 4:] /= 2
    return saved(tmp_path_factory.mktemp("files"), **files) | {
        "calibration.distortion_scale": 2,
        "drift.velocity": 2.63,
        "drift.time_offset": 1,
        "drift.attachment": 0.0025,
        "readout.gain": 2400,
    }


@pytest.fixture(scope="module")
def flawless(simulate):
    return simulate(*COLLISIONS)()


@pytest.fixture(scope="module")
def flawed(simulate, keys):
    return simulate(*COLLISIONS, *settings(keys))


def test_a_minimum_ionising_particle_gives_50(flawless):
    assert flawless["dedx_mip"] == pytest.approx(50, abs=1.5)


def test_the_corrections_restore_the_quality(flawless, flawed, keys):
    corrected = flawed(*settings(keys))
    assert corrected["primaries"] > 1000
    assert corrected["efficiency"] > flawless["efficiency"] - 1 > 97
    assert corrected["clones"] < flawless["clones"] + 1
    for name in [*RESOLUTIONS, "sigma_dedx_percent"]:
        assert corrected[name] < 1.1 * flawless[name], name
    assert corrected["dedx_mip"] == pytest.approx(flawless["dedx_mip"], rel=0.03)
    assert corrected["clusters_on_tracks"] > flawless["clusters_on_tracks"] - 4
    assert corrected["sigma_time0_bins"] < 0.3


# Keys left out together spoil different figures, each by at least this share.
@pytest.mark.parametrize(
    "damage",
    [
        {
            "calibration.gain": ("sigma_dedx_percent", 0.5),
            "calibration.pads": ("clusters_on_tracks", 0.2),
            "calibration.field": ("sigma_pt_percent", 0.8),
        },
        {"calibration.distortions": ("sigma_y_mm", 20)},
        {"calibration.distortion_scale": ("sigma_y_mm", 10), "readout.gain": ("dedx_mip", 0.15)},
        {"drift.velocity": ("sigma_tgl_e3", 5)},
        {"drift.time_offset": ("sigma_z_mm", 50), "drift.attachment": ("dedx_mip", 0.04)},
    ],
    ids="+".join,
)
def test_each_effect_does_damage_without_its_correction(flawless, flawed, keys, damage):
    figures = flawed(*settings({key: keys[key] for key in keys.keys() - damage}))
    for key, (name, least) in damage.items():
        assert abs(figures[name] / flawless[name] - 1) > least, key


def test_tracks_are_followed_over_pads_that_are_known_to_be_dead(simulate, tmp_path):
    status = np.zeros(PADS, "u1")
    status[:, np.arange(PADS[1]) % 38 >= 26] = 1
    flags = settings(saved(tmp_path, pads=status))
    judge = simulate(*COLLISIONS, "--dndeta", 100, "--frames", 1, *flags)
    assert judge(*flags)["efficiency"] > 96 > judge()["efficiency"]


@pytest.mark.parametrize(
    ("name", "frames", "axes"),
    [
        ("barrel", ["--rate", 0, "--dndeta", 30, "--bins", 240, "--frames", 25], ["qpt"]),
        ("test-beam", ["--system", "beam", "--trigger", "--bins", 140, "--frames", 400], []),
    ],
)
def test_other_detectors_need_only_their_configuration(simulate, name, frames, axes):
    detector = ["--config", ROOT / "config" / f"{name}.ini"]
    figures = simulate(*detector, *frames)(*detector)
    assert figures["primaries"] > 1000
    assert figures["efficiency"] >= 97
    assert figures["fakes"] + figures["clones"] < 2
    for axis in ["y", "z", "snp", "tgl", *axes]:
        assert figures[f"pull_{axis}"] == pytest.approx(1, abs=0.2), axis


def test_the_manual_leads_from_a_table_of_rows_to_tracks(tpcd, tmp_path):
    table = run_examples("detectors.md", tpcd, tmp_path)
    figures = dict(line.split()[:2] for line in table.splitlines() if line)
    assert float(figures["efficiency"]) >= 97
    assert float(figures["sigma_time0_bins"]) == 0
    assert 0.7 < float(figures["pull_y"]) < 1.3
    assert 0.7 < float(figures["pull_z"]) < 1.3


def test_a_trigger_needs_one_collision_a_frame(tpcd):
    assert "--trigger needs --rate 0" in tpcd("sim", "--trigger", "-o", "-", status=2).stderr


def test_truth_ties_particles_to_their_collisions_and_signals(tpcd):
    stream = ["--system", "pp", "--bins", 600, "--rate", 1e5, "--set=drift.time_offset=-6"]
    messages = unpack(tpcd("sim", *stream, "--truth", "-o", "-").stdout)
    particles, collisions = messages[-2:]
    p = {
        name: np.frombuffer(particles[name], "<f4") for name in ["time0", "first_time", "last_time"]
    }
    ids, primary, collision = (
        np.frombuffer(particles[name], "<u4") for name in ["id", "primary", "collision"]
    )
    assert list(np.frombuffer(collisions["id"], "<u4")) == list(range(collisions["count"]))
    assert np.array_equal(np.frombuffer(collisions["time"], "<f4")[collision], p["time0"])
    seen = np.bincount(collision, primary, collisions["count"])
    assert 0.8 < seen.sum() / np.frombuffer(collisions["primaries"], "<u4").sum() <= 1

    times = np.hstack(
        [np.frombuffer(m["data"], DIGIT)["time"] for m in of_type(messages, "digits")]
    )
    labels = np.hstack(
        [np.frombuffer(m["data"], "<u4")[::2] for m in of_type(messages, "truth_labels")]
    )
    stiff = np.frombuffer(particles["pt"], "<f4") > 0.5
    crosses = np.frombuffer(particles["rows"], "<u4") > 100
    chosen = np.flatnonzero(stiff & crosses & (p["first_time"] > 5) & (p["last_time"] < 590))
    assert len(chosen) > 10
    for i in chosen:
        own = times[labels == ids[i]]
        assert p["first_time"][i] - 4 < own.min() <= own.max() < p["last_time"][i] + 7
        assert np.ptp(own) > 0.7 * (p["last_time"][i] - p["first_time"][i])
