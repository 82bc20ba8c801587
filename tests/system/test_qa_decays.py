"""What `tpcd qa` says of kinks and V0s."""

import json

import numpy as np
import pytest

from messages import column, pack, unpack


def judge(tpcd, decays, **changes):
    clusters, tracks = unpack(decays[1].read_bytes())[:2]
    changed = pack([clusters, tracks | changes])
    return json.loads(tpcd("qa", "-", "--truth", decays[0], "--json", input=changed).stdout)


def test_true_decays_count_and_wrong_partners_do_not(tpcd, decays):
    tracks = unpack(decays[1].read_bytes())[1]
    report = judge(tpcd, decays)
    figures = report["figures"]
    assert (figures["kinks"], figures["v0s"]) == (tracks["kinks"], tracks["v0s"])
    assert min(figures[name] for name in ("kink_efficiency", "kink_purity", "v0_purity")) > 40
    assert figures["v0_efficiency"] > 20
    assert 1 < figures["v0_sigma_k0s_mev"] < 15
    assert {"mass_k0s", "mass_lambda", "kink_qt", "armenteros"} < report["histograms"].keys()

    partners = ("kink_daughter", "v0_negative")
    mixed = {name: np.roll(np.frombuffer(tracks[name], "<u4"), 3).tobytes() for name in partners}
    figures = judge(tpcd, decays, **mixed)["figures"]
    for name in ("kink_efficiency", "kink_purity", "v0_efficiency", "v0_purity"):
        assert figures[name] < 10


@pytest.mark.parametrize(("name", "row"), [("kink_mother", "kink"), ("v0_positive", "V0")])
def test_a_decay_of_no_track_is_refused(tpcd, decays, name, row):
    clusters, tracks = unpack(decays[1].read_bytes())[:2]
    beyond = np.frombuffer(tracks[name], "<u4") + np.uint32(len(column(tracks, "qpt")))
    damaged = pack([clusters, tracks | {name: beyond.tobytes()}])
    assert f"{row} 0 names a track" in tpcd("qa", "-", input=damaged, status=1).stderr
