import numpy as np
import pytest

from messages import column, unpack


def test_dedx_is_in_units_of_the_configured_gas(tpcd):
    beam = ["--system", "beam", "--trigger", "--momentum", 0.5, "--particles", 30, "--bins", 540]
    gas = ["--set=gas.ionisations=28", "--set=readout.gain=1000", "--set=field.bz=0"]
    tracks = unpack(tpcd.reco([tpcd("sim", *beam, *gas, "-o", "-").stdout], *gas).stdout)[1]
    assert np.median(column(tracks, "dedx")) == pytest.approx(50, rel=0.12)
