import numpy as np
import pytest

from flaws import saved, settings
from harness import ROOT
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


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_listed_pad_has_its_own_pedestal_and_threshold(tpcd_strict, tmp_path, backend):
    path = tmp_path / "pedestals.csv"
    path.write_text("sector,row,pad,pedestal (ADC),noise\n0,3,7,70,1\n0,3,8,60,2\n0,4,8,60,2\n")
    charges = [(3, 6, 41.5), (3, 7, 120), (3, 8, 65.9), (4, 8, 66)]
    cells = [(10, row, pad, int(adc * 16)) for row, pad, adc in charges]
    flags = [*CHAMBER, PEDESTAL, f"--set=calibration.pedestals={path}", "--backend", backend]
    clusters = unpack(tpcd_strict.reco([digits(0, cells=cells)], *flags).stdout)[0]
    assert list(column(clusters, "qtot")) == [51, 6]
    assert "pedestals" in clusters["conditions"]["calibration"]


def test_unsuppressed_digits_give_the_same_tracks_on_each_back_end(tpcd_strict, tmp_path):
    table = np.random.default_rng(1).uniform([40, 0.6], [100, 1.4], (1, 24, 128, 2))
    flags = ["--config", ROOT / "config/test-beam.ini", *settings(saved(tmp_path, pedestals=table))]
    beam = ["--system=beam", "--trigger", "--bins=120", "--unsuppressed", "-o", "-"]
    run = tpcd_strict("sim", *beam, *flags).stdout
    cpu, gpu = (tpcd_strict.reco([run], *flags, "--backend", b).stdout for b in ("cpu", "cuda"))
    assert cpu == gpu
    assert unpack(cpu)[1]["count"] == 3


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (np.ones((1, 152, 138)), "need (1, 152, 138, 2)"),
        (np.array([[0, 1, 2, 50, -1]]), "noise is -1, outside 0 to 200"),
        (np.array([[0, 1, 2, 50, 1], [0, 1, 2, 50, 2]]), "listed twice, with 1 and 2"),
    ],
)
def test_a_bad_file_of_pedestals_is_refused(tpcd, tmp_path, table, cause):
    flags = settings(saved(tmp_path, pedestals=table))
    assert cause in tpcd("config", *CHAMBER, *flags, status=2).stderr
