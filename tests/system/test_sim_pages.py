import pytest

from messages import unpack
from raw_pages import write_wiring

FRAME = ["sim", "--rate", 0, "--dndeta", 5, "--noise", 0, "--bins", 540, "--trigger", "-o", "-"]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_simulated_pages_are_the_plain_digits_encoded(tpcd, tmp_path, number):
    write_wiring(tmp_path)
    wired = f"--set=readout.wiring={tmp_path}"
    pages = tpcd(*FRAME, "--pages", number, wired).stdout
    plain = tpcd(*FRAME).stdout
    assert pages == tpcd("pages", "-", "-o", "-", "--format", number, wired, input=plain).stdout
    tracks = unpack(tpcd.reco([pages], wired).stdout)[1]
    assert tracks["count"] > 5
    assert tracks["missing"] == []


def test_pages_are_refused_with_truth_or_without_their_wiring(tpcd):
    assert "--truth labels plain digits" in tpcd(*FRAME, "--pages", 2, "--truth", status=2).stderr
    assert "readout.wiring" in tpcd(*FRAME, "--pages", 4, status=2).stderr
