"""Matching with truth, held to the figures of `tpcd qa`."""

import json
import sys
import warnings
import weakref

import numpy as np
import pyarrow.parquet
import pytest

from support import assert_equal_tables, program, run

# isort: split
import tpcd


def joined(frames, table):
    rows = [tpcd.columns(frame, table) for frame in frames]
    return {name: np.concatenate([of_frame[name] for of_frame in rows]) for name in rows[0]}


@pytest.mark.parametrize("stitch", [True, False])
def test_a_stream_gets_the_figures_of_qa(stitch, tmp_path):
    digits, results, random = (
        tmp_path / "digits.tpc",
        tmp_path / "results.tpc",
        np.random.default_rng(3),
    )
    # Narrow jets, for impure tracks and lost particles.
    jets = (
        tpcd.Particles(
            pdg=211, px=p, py=p * random.normal(0.1, 0.03, 25), pz=p * random.normal(0.3, 0.015, 25)
        )
        for p in random.uniform(0.3, 3, (8, 25))
    )
    tpcd.write(digits, tpcd.simulate(jets, rate=60e3, bins=330, noise=0, threads=1))
    program("reco", digits, "-o", results, "--backend", "cpu", "--set", f"frames.stitch={stitch}")
    report = program("qa", results, "--truth", digits, "--json", "--min-clusters", 30)
    figures = json.loads(report.stdout)["figures"]
    frames = list(tpcd.match(tpcd.read(results), tpcd.read(digits), min_clusters=30))
    t, p = joined(frames, "tracks"), joined(frames, "true_particles")

    wanted = p["rows"] >= 70
    found, impure = wanted & p["found"], (t["n_clusters"] >= 30) & ~t["pure"]
    ours = {
        "primaries": wanted.sum(),
        "efficiency": 100 * p["found"][wanted].mean(),
        "coverage": 100 * p["coverage"][found].mean(),
        "clones": 100 * (p["n_tracks"][found] - 1).mean(),
        "fakes": 100 * impure.sum() / (impure.sum() + (p["n_tracks"] > 0).sum()),
    }
    assert ours == pytest.approx({name: figures[name] for name in ours}, rel=1e-4)
    assert ours["fakes"] > 0
    assert 50 < ours["efficiency"] < 100

    assert list(t["pure"]) == list(t["purity"] >= np.float32(0.9))
    assert (p["track_frame"] != p["frame"])[found].any()
    for id_, pt, frame, track in zip(
        *(p[k][found] for k in ("id", "pt", "track_frame", "track")), strict=True
    ):
        assert (frames[frame].tracks.particle[track], frames[frame].tracks.true_pt[track]) == (
            id_,
            pt,
        )
    assert list(p["track"] < 0) == list(p["n_tracks"] == 0)


def test_the_command_exports_the_matches_and_a_file_keeps_them(
    digits_file, results_file, inputs, results, tmp_path
):
    paths = {table: tmp_path / f"{table}.parquet" for table in ("tracks", "true_particles")}
    outputs = ["--tracks", paths["tracks"], "--true-particles", paths["true_particles"]]
    run(sys.executable, "-m", "tpcd", "export", results_file, "--truth", digits_file, *outputs)
    frames = list(tpcd.match(results, inputs))
    assert "particle" not in results[0].tracks
    for table, names in [
        ("tracks", ["particle", "purity"]),
        ("true_particles", ["id", "found", "track"]),
    ]:
        exported, expected = pyarrow.parquet.read_table(paths[table]), joined(frames, table)
        for name in names:
            np.testing.assert_array_equal(exported[name], expected[name])
    tpcd.write(tmp_path / "matched.tpc", frames)
    for stored, frame in zip(tpcd.read(tmp_path / "matched.tpc"), frames, strict=True):
        assert stored.tracks.pure.tobytes() == frame.tracks.pure.tobytes()
        assert_equal_tables(stored.true_particles, frame.true_particles)


def test_a_function_makes_the_results_and_only_near_frames_are_held():
    alive, most = weakref.WeakSet(), 0

    def simulated():
        muon = tpcd.Particles(pdg=13, px=1, py=0.2, pz=0.3)
        for frame in tpcd.simulate([muon] * 20, noise=0, threads=1):
            alive.add(frame)
            yield frame

    found = []
    for frame in tpcd.match(lambda frames: tpcd.stitch(frames, threads=1), simulated()):
        found += list(frame.true_particles.found)
        most = max(most, len(alive))
    assert found == [True] * 20
    assert 0 < most < 8


def test_truth_that_does_not_fit_is_refused(inputs, results):
    unlabelled = tpcd.Frame(
        run=1,
        digits=tpcd.Digits(sector=0, row=0, pad=0, time=0, charge=5, bins=560),
        true_particles=inputs[0].true_particles,
    )
    for given, truth, error in [
        (results, inputs[1:], "no frame 0 of run 1"),
        (results[::-1], inputs, "one run, in order"),
        (results, results, "has no true_particles"),
        (results[0], unlabelled, "needs `digits` and as many `truth_labels`"),
    ]:
        with pytest.raises(tpcd.Error, match=error):
            list(tpcd.match(given, truth))


def test_stitched_tracks_beyond_the_truth_are_warned_of(tmp_path):
    muon = tpcd.Particles(pdg=13, px=1, py=0.2, pz=0.6, vertex=(0, 0, 0))
    truth = list(tpcd.simulate(muon, rate=1e3, bins=300, noise=0, threads=1))
    (result,) = (frame for frame in tpcd.stitch(truth, threads=1) if len(frame.tracks))
    tpcd.write(tmp_path / "result.tpc", result)
    for given, whole in [(truth, True), (truth[result.number], False)]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            (matched,) = tpcd.match(result, given)
        assert (list(matched.tracks.pure), len(caught)) == ([whole], not whole)
        tpcd.write(tmp_path / "truth.tpc", given)
        said = program("qa", tmp_path / "result.tpc", "--truth", tmp_path / "truth.tpc").stderr
        assert ("frames that the truth lacks" in said) != whole


def test_a_path_in_place_of_frames_or_a_mask_in_place_of_a_name_is_named(results, tmp_path):
    for call in [
        lambda: list(tpcd.match("results.tpc", results)),
        lambda: list(tpcd.match(tpcd.reconstruct, results)),
        lambda: list(tpcd.stitch(tmp_path / "digits.tpc")),
        lambda: tpcd.export("results.tpc", tmp_path / "tracks.parquet"),
        lambda: tpcd.write(tmp_path / "copy.tpc", results[0].tracks),
    ]:
        with pytest.raises(TypeError, match=r"a Frame is needed, .* tpcd.read"):
            call()
    with pytest.raises(TypeError, match="choose rows as in"):
        results[0].tracks[results[0].tracks.pt > 1]
