import pytest

from messages import but_checksum, column, digits, unpack

CHAMBER = ["--set=detector.sides=1", "--set=detector.sectors_per_side=1"]
PEDESTAL = "--set=readout.pedestal=40.5"


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_the_pedestal_is_subtracted_and_what_is_under_it_is_nothing(tpcd_strict, backend):
    cells = [(10, 3, pad, int(adc * 16)) for pad, adc in [(6, 40.5), (7, 90.5), (8, 12)]]
    done = tpcd_strict.reco([digits(0, cells=cells)], *CHAMBER, PEDESTAL, "--backend", backend)
    clusters = unpack(done.stdout)[0]
    assert (*column(clusters, "qtot"), *column(clusters, "pad")) == (50, 7)


def test_the_simulators_pedestal_comes_off_again(tpcd):
    beam = ["sim", "--system", "beam", "--gain", 1000, "--bins", 540, "-o", "-", *CHAMBER]
    plain, raised = tpcd(*beam).stdout, tpcd(*beam, PEDESTAL).stdout
    assert plain != raised
    lowered = tpcd.reco([raised], *CHAMBER, PEDESTAL).stdout
    assert but_checksum(lowered) == but_checksum(tpcd.reco([plain], *CHAMBER).stdout)
