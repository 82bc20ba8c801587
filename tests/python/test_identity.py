import numpy as np
import pytest

import tpcd
from support import program


@pytest.fixture(scope="module", params=["ne-co2-n2", "ar-cf4"])
def matched(request, tmp_path_factory):
    """Tracks, and the code of the particle that each lies nearest to."""
    folder = tmp_path_factory.mktemp("identity")
    keys = [f"--set=gas.preset={request.param}", "--set=detector.drift_length=80"]
    keys.append(f"--set=readout.gain={2000 if request.param == 'ne-co2-n2' else 700}")
    collision = ["--rate", 0, "--trigger", "--dndeta", 120, "--noise", 0.7, "--bins", 190]
    program("sim", *collision, "--frames", 2, "--truth", *keys, "-o", folder / "in.tpc")
    program("reco", folder / "in.tpc", *keys, "--backend", "cpu", "-o", folder / "out.tpc")
    pairs = []
    for given, result in zip(
        tpcd.read(folder / "in.tpc"), tpcd.read(folder / "out.tpc"), strict=True
    ):
        tracks, true = result.tracks, given.true_particles
        apart = np.hypot(tracks.tgl[:, None] - true.tgl, tracks.phi[:, None] - true.phi)
        good = (apart.min(axis=1) < 0.02) & (tracks.n_clusters > 50)
        pairs.append((tracks, np.where(good, abs(true.pdg[apart.argmin(axis=1)]), 0)))
    return pairs


def n_sigma(matched, species, true_code, below=np.inf):
    return np.concatenate(
        [t.n_sigma(species)[(code == true_code) & (t.p < below)] for t, code in matched]
    )


def test_each_species_lies_on_its_own_band_and_slow_ones_off_the_pions(matched):
    pions = n_sigma(matched, "pion", 211)
    assert len(pions) > 150
    assert abs(np.median(pions)) < 0.8
    assert np.percentile(abs(pions), 68.3) == pytest.approx(1, abs=0.2)
    others = np.r_[n_sigma(matched, "Kaon", 321, 0.6), n_sigma(matched, -2212, 2212, 0.9)]
    assert len(others) > 10
    assert np.percentile(abs(others), 68.3) < 1.5
    assert np.median(n_sigma(matched, "pion", 2212, 0.7)) > 6


def test_the_band_has_its_minimum_at_50_and_unknown_species_are_refused(matched):
    tracks = matched[0][0]
    assert tracks.expected_dedx("pion", np.geomspace(0.1, 10)).min() == pytest.approx(50, abs=1)
    assert tracks.expected_dedx("alpha", 6) > 4 * tracks.expected_dedx("deuteron", 6)
    assert tracks.expected_dedx("kaon", -0.4) == tracks.expected_dedx("kaon", 0.4)  # p / q
    with pytest.raises(TypeError, match="one species"):
        tracks.n_sigma(tracks.species)
    with pytest.raises(ValueError, match=r"unknown species 'pi'.*pion"):
        tracks.n_sigma("pi")
