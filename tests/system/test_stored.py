"""What an earlier release wrote must still open whole. Add files to tests/data; replace none."""

import json

import numpy as np
import pytest

from harness import ROOT, keys_of
from messages import CLUSTER_COLUMNS, LISTED_COLUMNS, column, of_type, unpack

DATA = ROOT / "tests" / "data"
DIGITS, RESULTS = DATA / "digits-v1.tpc", DATA / "results-v1.tpc"


def shape_of(message):
    return {key: type(value) for key, value in message.items()}.items()


def test_stored_digits_give_results_with_every_stored_key(tpcd):
    done = tpcd("reco", DIGITS, "-o", "-", "--backend", "cpu")
    assert done.stderr.startswith("tpcd: 1 frame, 4727 digits, ")
    assert "warning" not in done.stderr
    for now, then in zip(unpack(done.stdout), unpack(RESULTS.read_bytes())[:2], strict=True):
        assert shape_of(now) >= shape_of(then)
        assert now["conditions"].items() >= then["conditions"].items()
        assert now["count"] == pytest.approx(then["count"], rel=0.5)


def test_stored_clusters_pass_through_unchanged(tpcd):
    then = unpack(RESULTS.read_bytes())[0]
    now = unpack(tpcd("reco", RESULTS, "-o", "-", "--backend", "cpu").stdout)[0]
    assert [now[name] for name in CLUSTER_COLUMNS] == [then[name] for name in CLUSTER_COLUMNS]


def test_stored_results_are_listed_with_every_value(tpcd):
    assert tpcd("tail", RESULTS).stdout.decode().splitlines() == [
        "run 1 frame 0: 560 bins, 688 clusters, 6 tracks",
        "run 1 frame 1: 560 bins, dropped: the node was told twice to stop",
    ]
    tracks = unpack(RESULTS.read_bytes())[1]
    listed = [json.loads(x) for x in tpcd("tail", RESULTS, "--format", "json").stdout.splitlines()]
    for name in LISTED_COLUMNS & tracks.keys():
        values = column(tracks, name)
        assert np.array_equal(np.hstack([t[name] for t in listed]).astype(values.dtype), values)


@pytest.mark.parametrize("kind", ["digits", "truth_labels", "truth_particles"])
def test_the_simulator_writes_every_stored_key(tpcd, kind):
    now = unpack(tpcd("sim", "--system", "pp", "--bins", 10, "--truth", "-o", "-").stdout)
    then = unpack(DIGITS.read_bytes())
    assert shape_of(of_type(now, kind)[0]) >= shape_of(of_type(then, kind)[0])


def test_a_stored_configuration_keeps_every_value(tpcd):
    path = DATA / "settings-v1.ini"
    loaded = keys_of(tpcd("config", "--config", path).stdout)
    assert keys_of(path.read_bytes()).items() <= loaded.items()
