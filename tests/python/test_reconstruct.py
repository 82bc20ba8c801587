"""libtpcd from Python, and the calibration files that it takes."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tpcd
from support import assert_equal_results, assert_equal_tables, program


def test_it_gives_recos_results_which_outlive_it(inputs, results):
    with tpcd.Reconstructor(settings={"node.part_bytes": 16384}) as reconstructor:
        frames = [reconstructor.reconstruct(frame) for frame in inputs]
        digits = inputs[-1].digits
        assert reconstructor.counters["digits"] == sum(len(digits[s]) for s in digits.sectors)
    for ours, theirs in zip(frames, results, strict=True):
        assert_equal_results(ours, theirs)
    assert_equal_tables(tpcd.reconstruct(inputs[0].digits).tracks, results[0].tracks)
    assert_equal_results(tpcd.reconstruct(results[0]), results[0])
    with pytest.raises(tpcd.Error, match="closed"):
        reconstructor.reconstruct(inputs[0])


def test_a_trigger_and_a_file_of_settings_act_as_in_reco(inputs, tmp_path):
    (tmp_path / "a.ini").write_text("[field]\nbz = 4\n[readout]\nsectors_off = 0 7-8\n")
    frame = tpcd.Frame(digits=inputs[0].digits, time0=20.1, first_orbit=2**40, start_ns=2**63)
    tpcd.write(tmp_path / "in.tpc", frame)
    options = ["--config", "a.ini", "--set", "fit.material=false", "--backend", "cpu"]
    program("reco", "in.tpc", "-o", "out.tpc", *options, cwd=tmp_path)
    ours = tpcd.reconstruct(frame, tmp_path / "a.ini", {"fit.material": False})
    assert_equal_results(ours, *tpcd.read(tmp_path / "out.tpc"))
    assert (ours.first_orbit, ours.start_ns, ours.conditions.bz) == (2**40, 2**63, 4)
    assert (set(ours.tracks.time0_source), ours.missing) == ({3}, [0, 7, 8])
    assert np.isfinite(ours.cluster_positions()).all()


def test_a_frame_has_its_scale_and_its_verdict(inputs, tmp_path):
    ours = tpcd.reconstruct(tpcd.Frame(digits=inputs[0].digits, distortion_scale=0.5))
    tpcd.write(tmp_path / "out.tpc", ours)
    (again,) = tpcd.read(tmp_path / "out.tpc")
    assert again.distortion_scale == again.conditions["distortion_scale"] == 0.5
    assert again.calibration_check == ours.calibration_check
    assert again.calibration_check["verdict"] == "good"
    with pytest.raises(tpcd.FormatError, match="distortion_scale"):
        tpcd.Frame(bins=1, distortion_scale=5)


def test_raw_pages_are_copied_and_reconstructed(digits_file, results, tmp_path):
    program("pages", digits_file, "--format", 2, "-o", tmp_path / "pages.tpc")
    tpcd.write(tmp_path / "copy.tpc", next(tpcd.read(tmp_path / "pages.tpc")))
    (frame,) = tpcd.read(tmp_path / "copy.tpc")
    assert_equal_results(tpcd.reconstruct(frame), results[0])
    with pytest.raises(tpcd.AbsentError, match="raw pages"):
        frame.digits[0]


def test_threads_may_share_an_instance_or_have_their_own(inputs, results):
    usual, reversed_field = (tpcd.Reconstructor(None, s) for s in ({}, {"field.bz": 5.00668}))
    jobs = [(instance, frame) for frame in inputs for instance in (usual, reversed_field)]
    with ThreadPoolExecutor(4) as pool:
        frames = list(pool.map(lambda job: job[0].reconstruct(job[1]), jobs))
    for same, mirrored, expected in zip(frames[::2], frames[1::2], results, strict=True):
        assert_equal_results(same, expected)
        assert mirrored.tracks.qpt[:5] == pytest.approx(-expected.tracks.qpt[:5], 0.01)


def test_refit_fits_the_lists_that_it_is_given(results):
    frame = results[0]
    chosen = np.flatnonzero((frame.tracks.legs == 1) & (frame.tracks.n_clusters > 120))[::-1]
    lists = [frame.tracks.clusters_of(track)[::2] for track in chosen]
    with tpcd.Reconstructor() as reconstructor:
        tracks = reconstructor.refit(frame, lists).tracks
        assert sorted(tracks.given_list) == list(range(len(chosen)))
        assert tracks.qpt == pytest.approx(frame.tracks.qpt[chosen[tracks.given_list]], 0.1)
        for track, given in enumerate(tracks.given_list):
            assert set(tracks.clusters_of(track)) <= set(lists[given])

        assert len(reconstructor.refit(frame, []).tracks) == 0
        with pytest.raises(tpcd.Error, match="names cluster 999999"):
            reconstructor.refit(frame, [[1, 2, 999999]])
        backwards = tpcd.Clusters(**{k: v[::-1] for k, v in dict(frame.clusters).items()})
        lists = [len(backwards) - 1 - own for own in lists]
        again = reconstructor.refit(tpcd.Frame(bins=560, clusters=backwards), lists)
        assert_equal_tables(again.tracks, tracks)


@pytest.mark.filterwarnings("error")
def test_clusters_of_another_detector_get_a_warning(results):
    tpcd.reconstruct(results[0], settings={"drift.velocity": 2.6})
    with pytest.warns(UserWarning, match="stored with detector.drift_length = 250, and here it"):
        tpcd.reconstruct(results[0], settings={"field.bz": 5, "detector.drift_length": 251})
    one_sided = tpcd.Reconstructor(settings={"detector.sides": 1}).conditions
    stored = tpcd.Frame(bins=9, clusters=results[0].clusters, conditions=one_sided)
    with pytest.warns(UserWarning, match="stored with detector.sides = 1, and here it is 2"):
        list(tpcd.stitch(stored))


def test_losses_and_mistakes_are_told():
    digits = tpcd.Digits(sector=0, row=[1, 200], pad=1, time=1, charge=9, bins=9, sectors=34)
    with pytest.warns(UserWarning, match="digits_out_of_range 1"):
        frame = tpcd.reconstruct(digits)
    assert (frame.missing, frame.incomplete, len(frame.tracks)) == ([34, 35], True, 0)
    with pytest.raises(tpcd.Error, match=r"the nearest is field\.bz"):
        tpcd.reconstruct(digits, settings={"field.bx": 1})
    with pytest.raises(tpcd.Error, match="18 sectors"):
        tpcd.reconstruct(digits, settings={"detector.sides": 1})
    with pytest.raises(tpcd.AbsentError, match="no digits"):
        tpcd.reconstruct(tpcd.Frame(bins=9))


@pytest.mark.parametrize("suffix", [".csv", ".npy"])
def test_calibration_files_take_effect(suffix, inputs, results, tmp_path):
    plain = results[0]
    stiff = slice(0, 15)

    def calibrated(key, **columns):
        path = tmp_path / (key + suffix)
        getattr(tpcd.calibration, f"write_{key}")(path, **columns)
        frame = tpcd.reconstruct(inputs[0], settings={f"calibration.{key}": path})
        assert frame.conditions["calibration"][key] == hashlib.sha256(path.read_bytes()).hexdigest()
        return frame

    sector, pad = np.ogrid[:36, :66]
    clusters = calibrated("gain", sector=sector, row=1, pad=pad, gain=0.5).clusters
    largest = [c.qmax[c.row == 1].max() for c in (clusters, plain.clusters)]
    assert largest[0] == 2 * largest[1]
    assert 1 not in calibrated("pads", sector=sector, row=1, pad=pad, status="dead").clusters.row

    x, y, z = np.meshgrid(*[[-250, 0, 250]] * 3)
    tracks = calibrated("field", x=x, y=y, z=z, bx=0, by=0, bz=1.05).tracks
    assert np.median(tracks.pt[stiff] / plain.tracks.pt[stiff]) == pytest.approx(1.05, abs=0.005)

    side, r, depth = np.meshgrid(["A", "C"], [80, 260], [0, 250])
    z = np.where(side == "A", depth, -depth)
    tracks = calibrated("distortions", side=side, r=r, phi=0, z=z, dr=0, drphi=r / 200, dz=0).tracks
    assert np.median(tracks.phi[stiff] - plain.tracks.phi[stiff]) == pytest.approx(-0.005, abs=1e-3)


def test_calibration_that_cannot_be_meant_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(tpcd.FormatError, match="holds ill, not one of good, dead, noisy"):
        tpcd.calibration.write_pads(path, sector=0, row=0, pad=[0, 1], status=["dead", "ill"])
    with pytest.raises(tpcd.FormatError, match="shapes do not fit"):
        tpcd.calibration.write_gain(path, sector=0, row=0, pad=[0, 1], gain=[1, 1, 1])
    assert not path.exists()


def test_a_typed_configuration_is_read_and_warned_of_as_by_the_program(tmp_path):
    (tmp_path / "gain.csv").write_text("sector\trow\tpad\tgain\n")
    (tmp_path / "node.ini").write_text(
        "field.bz =\u00a0\u22122\ncalibration.gain = gain.csv", "utf-16"
    )
    with pytest.warns(UserWarning, match="gain.csv sets nothing"):
        reconstructor = tpcd.Reconstructor(tmp_path / "node.ini")
    assert reconstructor.conditions.bz == -2


def test_wide_digits_on_arcs_are_stored_and_placed(tmp_path):
    settings = {"detector.sectors_per_side": 4, "detector.row_shape": "arc"}
    settings |= {"detector.first_sector_angle": 10, "detector.pads": "1201x2"}
    settings["detector.regions"] = "2 100 1 0.1 0.5"
    digits = tpcd.Digits(sector=[1, 5], row=0, pad=1100, time=3, charge=40, bins=9, sectors=8)
    tpcd.calibration.write_pads(tmp_path / "pads.csv", sector=1, row=0, pad=1100, status="dead")
    with tpcd.Reconstructor(None, settings | {"calibration.pads": tmp_path / "pads.csv"}) as masked:
        assert list(masked.reconstruct(digits).clusters.sector) == [5]
    tpcd.write(tmp_path / "wide.tpc", tpcd.Frame(digits=digits))
    (stored,) = tpcd.read(tmp_path / "wide.tpc")
    assert stored.digits[1].dtype == tpcd.WIDE_DIGIT
    with tpcd.Reconstructor(settings=settings) as reconstructor:
        result = reconstructor.reconstruct(stored)
    c = result.clusters
    x, y, _ = result.conditions.positions(c.sector, c.row, c.pad, c.time, 0).T
    assert np.hypot(x, y) == pytest.approx([100, 100])
    assert np.arctan2(y, x) == pytest.approx(np.radians(100) + np.array([0.5, -0.5]))
    assert result.conditions.pad_length.tolist() == [0.5, 0.5]
