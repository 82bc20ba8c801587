"""Derived figures, against circles worked out here and against the simulator's truth."""

import numpy as np
import pytest

import tpcd
from support import program


def lone_track(bz, **state):
    with tpcd.Reconstructor(settings={"field.bz": bz}, threads=1) as configured:
        conditions = configured.conditions
    columns = {name: [value] for name, value in state.items()}
    tracks = tpcd.Tracks(**columns, time0=[0], first_cluster=[0, 0], cluster=[])
    return tpcd.Frame(bins=1, tracks=tracks, conditions=conditions).tracks


@pytest.mark.parametrize("bz", [-5, 2])
@pytest.mark.parametrize("charge", [-1, 1])
@pytest.mark.parametrize("offset", [-3, 0, 7])
def test_a_helix_that_is_built_from_the_beam_line(bz, charge, offset):
    radius = 150 / (1 if -bz * charge > 0 else -1)  # positive if it turns left
    pt, tgl, phi, z, alpha = 150 * 2.99792458e-4 * abs(bz), -0.6, 3.0, 4, 2.9

    def point(path):
        centre = (offset + radius) * 1j * np.exp(1j * phi)
        direction = np.exp(1j * (phi + path / radius))
        return centre - 1j * radius * direction, z + tgl * path, direction

    place, height, direction = point(90)
    local, snp = place / np.exp(1j * alpha), (direction / np.exp(1j * alpha)).imag
    state = {"x": local.real, "y": local.imag, "z": height, "snp": snp, "tgl": tgl}
    tracks = lone_track(bz, alpha=alpha, qpt=charge / pt, **state)
    assert [*tracks.pt, *tracks.charge] == pytest.approx([pt, charge])
    assert tracks.eta == pytest.approx(-np.log(np.tan((np.pi / 2 - np.arctan(tgl)) / 2)))
    assert tracks.phi == pytest.approx(np.angle(direction))
    assert tracks.p == pytest.approx(np.linalg.norm(tracks.momentum))

    beam = tracks.at_beam_line()
    assert [*beam.offset, *beam.z] == pytest.approx([offset, z], abs=1e-4)
    assert beam.momentum[0] == pytest.approx(pt * np.array([np.cos(phi), np.sin(phi), tgl]), 1e-4)
    for path in (10, 90, 400):
        place, height, direction = point(path)
        there = tracks.at_radius(abs(place))
        assert there.position[0] == pytest.approx([place.real, place.imag, height], abs=2e-3)
        assert there.phi == pytest.approx(np.angle(direction), abs=1e-4)
    assert np.isnan(tracks.at_radius(320).position).all()
    assert np.isnan(tracks.at_radius(2).x[0]) == (offset != 0)


def test_with_no_field_a_track_is_straight_and_has_no_momentum():
    tracks = lone_track(0, alpha=0, x=100, y=3, z=50, snp=0, tgl=0.5, qpt=0)
    assert np.isnan([*tracks.pt, *tracks.p, *tracks.momentum[0]]).all()
    assert tracks.charge.tolist() == [0]
    assert tracks.at_beam_line().position[0] == pytest.approx([0, 3, 0], abs=1e-9)
    assert tracks.at_radius(5).position[0] == pytest.approx([4, 3, 2])


def test_clusters_lie_on_their_tracks(results):
    frame, misses = results[0], []
    tracks, every, owner = frame.tracks, frame.cluster_positions(), frame.cluster_tracks()
    for track in np.flatnonzero(tracks.pt > 0.4):
        points, own = frame.cluster_positions(track), tracks.clusters_of(track)
        assert np.array_equal(points[owner[own] == track], every[own[owner[own] == track]])
        for point in points[::20]:
            misses.append(tracks.at_radius(np.hypot(*point[:2])).position[track] - point)
    assert len(misses) > 100
    assert np.percentile(np.linalg.norm(misses, axis=1), 80) < 0.35
    assert np.array_equal(np.isnan(every[:, 2]), owner < 0)
    assert {1, 2} <= set(tracks.sides)


def test_collisions_and_momenta_are_the_simulators(inputs, results):
    for truth, frame in zip(inputs, results, strict=True):
        found, vertex = frame.collisions, truth.true_collisions
        best = np.argmax(found.tracks)
        assert found.time[best] == pytest.approx(vertex.time[0], abs=1)
        assert found.z[best] == pytest.approx(vertex.z[0], abs=0.5)

        columns = tpcd.columns(frame)
        own = columns["collision"] == best
        assert own.sum() == found.tracks[best] > 15
        assert np.median(abs(columns["dca_xy"][own])) < 0.6
        assert np.median(abs(columns["dca_z"][own] - vertex.z[0])) < 0.6
        particles = truth.true_particles
        ours = np.stack([columns["eta"], columns["phi"]], axis=1)[own, np.newaxis]
        theirs = np.stack([np.arcsinh(particles.tgl), particles.phi], axis=1)
        match = np.linalg.norm(ours - theirs, axis=2).argmin(axis=1)
        assert np.median(abs(columns["pt"][own] / particles.pt[match] - 1)) < 0.03
        assert np.mean(columns["charge"][own] == np.sign(particles.qpt[match])) > 0.9


def test_tracks_point_back_to_a_displaced_beam(tmp_path):
    keys = ["--set=collisions.beam_x=2", "--set=collisions.beam_y=-1"]
    digits, results = tmp_path / "digits.tpc", tmp_path / "results.tpc"
    program("sim", *keys, "--rate", 0, "--dndeta", 20, "--bins", 540, "-o", digits)
    program("reco", *keys, digits, "-o", results)
    (frame,) = tpcd.read(results)
    beam = frame.tracks.at_beam_line()
    assert np.median(abs(beam.offset[frame.tracks.collision >= 0])) < 0.5
    assert np.hypot(beam.x - 2, beam.y + 1) == pytest.approx(abs(beam.offset), abs=1e-3)


def test_a_straight_track_in_a_field_has_finite_momenta():
    tracks = lone_track(-5, alpha=0, x=100, y=3, z=50, snp=0, tgl=0.5, qpt=0)
    columns = tpcd.columns(tpcd.Frame(bins=1, tracks=tracks))
    assert all(np.isfinite(values).all() for values in columns.values())
    assert columns["pt"][0] > 1e5


def test_a_covariance_moves_as_a_cloud_of_tracks_does():
    rng, count = np.random.default_rng(1), 20000
    mean = np.array([5, 40, 0.4, 0.9, 4])
    root = np.tril(rng.normal(size=(5, 5))) * np.array([[0.02], [0.02], [2e-4], [2e-4], [3e-3]])
    cloud = mean + rng.normal(size=(count, 5)) @ root.T
    cloud[0] = mean
    same = np.ones(count)
    tracks = tpcd.Tracks(
        alpha=same, x=90 * same, time0=0 * same, first_cluster=np.zeros(count + 1), cluster=[],
        cov=np.outer(same, (root @ root.T)[np.tril_indices(5)]),
        **dict(zip(("y", "z", "snp", "tgl", "qpt"), cloud.T, strict=True)),
    )  # fmt: skip
    with tpcd.Reconstructor(threads=1) as configured:
        tracks = tpcd.Frame(bins=1, tracks=tracks, conditions=configured.conditions).tracks
    for middle in (tracks.inner, tracks.at_point(3, -2), tracks.at_radius(200)):
        there = tracks.at_point(middle.x[0], middle.y[0])
        left = (there.y - there.y[0]) * np.cos(there.phi) - (there.x - there.x[0]) * np.sin(
            there.phi
        )
        seen = np.cov([left, there.z, there.phi, there.tgl, there.qpt])
        scale = np.sqrt(np.outer(seen.diagonal(), seen.diagonal()))
        assert middle.cov[0] / scale == pytest.approx(seen / scale, abs=0.04)


def test_tracks_reach_their_collision_within_their_errors(results):
    pulls = []
    for frame in results:
        tracks, collisions, bound = frame.tracks, frame.collisions, frame.constrained()
        own = (tracks.constrained_chi2 >= 0) & (tracks.pt > 0.3)
        assert np.array_equal(np.isnan(bound.phi), tracks.constrained_chi2 < 0)
        assert np.array_equal(bound.z[own], collisions.z[tracks.collision[own]])
        free = tracks.at_radius(77).scattered(0.03).at_point(bound.x, bound.y)
        pulls.append(((free.z - bound.z) / np.sqrt(free.cov[:, 1, 1] + bound.cov[:, 1, 1]))[own])
        assert np.median(abs(free.phi - bound.phi)[own]) < 0.01
    assert np.percentile(abs(np.concatenate(pulls)), 68) == pytest.approx(1, abs=0.3)


def test_another_time_moves_tracks_as_it_moves_their_clusters(results):
    frame = results[0]
    tracks, later = frame.tracks, frame.tracks.at_time(frame.tracks.time0 + 10)
    for end, place in (("z", tracks.first_cluster[:-1]), ("outer_z", tracks.first_cluster[1:] - 1)):
        z0, z10 = (frame.clusters.positions(time)[tracks.cluster[place], 2] for time in (0, 10))
        moved = (later[end] - tracks[end])[tracks.legs == 1]
        assert moved == pytest.approx((z10 - z0)[tracks.legs == 1], abs=1e-3)
    assert np.array_equal(later.inner.cov, tracks.inner.cov)


def test_tracks_that_cross_the_electrode_come_back_from_an_earlier_time(results):
    assert any((frame.tracks.sides == 3).any() for frame in results)
    for tracks in (frame.tracks for frame in results):
        back = tracks.at_time(tracks.time0 - 300).at_time(tracks.time0)
        assert back.z == pytest.approx(tracks.z, abs=1e-3)
        assert back.outer_z == pytest.approx(tracks.outer_z, abs=1e-3)
