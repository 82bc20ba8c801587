"""Occupancy, gain and residuals by sector, row and pad: in `qa`, the stats and the HTTP port."""

import base64
import json
import re

import numpy as np
import pytest

from flaws import saved, settings
from harness import wait_for
from messages import SECTORS, column, empty_frame, of_type, pack, renumbered, unpack, without

ROWS, BINS = 152, 540
FIGURES = ["cluster_occupancy", "gain", "residual_y_mm", "residual_z_mm", "rms_y_mm", "rms_z_mm"]


def qa(tpcd, messages, *options):
    return json.loads(tpcd("qa", "-", "--json", *options, input=pack(messages)).stdout)


def profile(report, by, name, part="figures"):
    return np.array(report["maps"][by][part][name], float)


def changed(message, **columns):
    kinds = {name: column(message, name).dtype for name in columns}
    return message | {name: v.astype(kinds[name]).tobytes() for name, v in columns.items()}


@pytest.fixture(scope="module")
def result(tpcd, tmp_path_factory):
    """Of a detector whose sector 4 has a low gain that the reconstruction does not know."""
    gain = np.ones((SECTORS, ROWS, 138), "f4")
    gain[4] = 0.7
    flaw = settings(saved(tmp_path_factory.mktemp("maps"), gain=gain))
    collision = ["--rate", 0, "--dndeta", 150, "--noise", 0, "--bins", BINS]
    return unpack(tpcd.reco([tpcd("sim", *collision, *flaw, "-o", "-").stdout]).stdout)


@pytest.fixture(scope="module")
def report(tpcd, result):
    return qa(tpcd, result)


def test_a_low_gain_shows_and_the_rest_is_within_its_errors(report):
    gain = profile(report, "sector", "gain")
    assert gain[4] == pytest.approx(0.7, abs=0.07)
    assert np.delete(gain, 4) == pytest.approx(1, abs=0.15)
    for name in ("residual_y_mm", "residual_z_mm"):
        pulls = profile(report, "row", name) / profile(report, "row", name, "errors")
        assert 0.7 < np.sqrt(np.mean(pulls**2)) < 1.5
    assert 0.5 < report["figures"]["rms_y_mm"] < 1.5
    assert report["figures"]["hot_pads"] == report["figures"]["cold_pads"] == 0


def test_occupancy_and_the_table_of_pads_count_the_clusters(tpcd, result, report, tmp_path):
    clusters, path = result[0], tmp_path / "pads.csv"
    sector, row, pad = (column(clusters, name) for name in ("sector", "row", "pad"))
    pads = np.frombuffer(clusters["conditions"]["pads"], "<u2").astype(int)
    by_row = 100 * np.bincount(row) / (pads * SECTORS * BINS)
    by_sector = 100 * np.bincount(sector) / (pads.sum() * BINS)
    assert profile(report, "row", "cluster_occupancy") == pytest.approx(by_row, rel=1e-3)
    assert profile(report, "sector", "cluster_occupancy") == pytest.approx(by_sector, rel=1e-3)

    table = tpcd("qa", "-", "--binned", "--pads", path, input=pack(result)).stdout.decode()
    assert re.search(rf"\n +4 +{by_sector[4]:.3f} +0\.[67]\d ", table)
    head, *lines = path.read_text().splitlines()
    assert head == "sector,row,pad,clusters,hits,gain,residual_y_mm,residual_z_mm"
    assert len(lines) == SECTORS * pads.sum()
    fields = [line.split(",") for line in lines[4 * pads.sum() : 5 * pads.sum()]]
    place = (np.cumsum(pads) - pads)[row] + np.clip((pad + 0.5).astype(int), 0, pads[row] - 1)
    counts = np.bincount(place[sector == 4], minlength=pads.sum())
    assert [int(f[3]) for f in fields] == counts.tolist()
    assert np.mean([np.log(float(f[5])) for f in fields if f[5]]) == pytest.approx(-0.36, abs=0.1)
    assert (
        "cannot write" in tpcd("qa", "-", "--pads", tmp_path, input=pack(result), status=1).stderr
    )
    both = tpcd("qa", "-", "--pads", path, "--html", path, input=pack(result), status=1)
    assert "is the page of --html" in both.stderr
    assert "<script>" in path.read_text()


def test_moved_clusters_give_residuals_of_that_size(tpcd, result, report):
    clusters, tracks = result
    sector, row, pad, time = (column(clusters, k) for k in ("sector", "row", "pad", "time"))
    c = clusters["conditions"]
    moved = changed(clusters, pad=pad + 0.25 * (sector % 18 == 2), time=time + 0.5 * (row == 70))
    after = qa(tpcd, [moved, tracks])

    def change(by, name):
        return profile(after, by, name) - profile(report, by, name)

    # Pads count against y on side C. A later cluster has drifted from nearer the electrode.
    along = change("sector", "residual_y_mm")
    assert along[[2, 20]] == pytest.approx([1.3, -1.3], abs=0.25)
    assert np.delete(along, [2, 20]) == pytest.approx(0, abs=1e-3)
    drift = change("row", "residual_z_mm")
    assert drift[70] == pytest.approx(-5 * c["bin"] * c["drift_velocity"], abs=0.05)
    assert np.delete(drift, 70) == pytest.approx(0, abs=0.05)


def test_each_frame_has_its_own_gain_and_drift_velocity(tpcd, result, report):
    """The second frame is the first, with twice the gain and half the drift velocity."""
    clusters, tracks = renumbered(result, 1)
    c = clusters["conditions"]
    own = {"gain": 2 * c["gain"], "drift_velocity": c["drift_velocity"] / 2}
    own = {"conditions": c | own | {"shaping_delay": 2 * c["shaping_delay"]}}
    clusters = changed(clusters, **{k: 2 * column(clusters, k) for k in ("qtot", "time")})
    tracks = changed(tracks, time0=2 * column(tracks, "time0"))
    both = qa(tpcd, [*result, clusters | own, tracks | own])
    assert both["figures"]["gain"] == 1.5 * c["gain"]
    assert both["figures"]["drift_velocity"] == pytest.approx(0.75 * c["drift_velocity"])
    assert profile(both, "sector", "rms_z_mm") == pytest.approx(
        profile(report, "sector", "rms_z_mm"), rel=2e-3
    )
    errors = [profile(r, "sector", "gain", "errors") for r in (both, report)]
    assert errors[0] * np.sqrt(2) == pytest.approx(errors[1], rel=2e-3)


def test_hot_and_cold_pads_are_named(tpcd, result):
    """Row 0 of sector 7 gets 20 clusters a frame on each pad, but on three."""
    clusters, tracks = result
    frames = []
    for frame in range(2):
        # Turned, or a track that spirals on a pad would do so in both frames.
        clusters = changed(clusters, sector=(column(clusters, "sector") + 1) % SECTORS)
        counts = np.full(66, 20)
        counts[[10, 30, 50]] = 200, 0, 200 * frame  # the last is a particle that spirals
        extra = {"sector": 7, "row": 0, "pad": np.repeat(np.arange(66), counts), "time": 100}
        columns = {
            name: np.append(column(clusters, name), np.broadcast_to(value, counts.sum()))
            for name, value in extra.items()
        }
        others = [k for k, v in clusters.items() if isinstance(v, bytes) and k not in extra]
        more = without(changed(clusters, **columns), *others) | {"count": len(columns["pad"])}
        frames += renumbered([more, tracks], frame)
    maps = qa(tpcd, frames)["maps"]
    for kind, pad in (("hot_pads", 10), ("cold_pads", 30)):
        assert [(p["sector"], p["row"], p["pad"]) for p in maps[kind]["first"]] == [(7, 0, pad)]
    assert maps["sector"]["figures"]["gain"] == [None] * SECTORS  # the file has no charges


def test_arcs_and_turned_sectors_leave_no_residuals(tpcd, start_node, report):
    detector = ["--set=detector.row_shape=arc", "--set=detector.first_sector_angle=0"]
    collision = ["--rate", 0, "--dndeta", 30, "--noise", 0, "--bins", BINS]
    digits = unpack(tpcd("sim", *detector, *collision, "-o", "-").stdout)
    arcs = qa(tpcd, [tpcd.reco(digits, *detector).stdout])
    assert arcs["figures"]["rms_y_mm"] == pytest.approx(report["figures"]["rms_y_mm"], rel=0.15)
    node = start_node(*detector)
    node.send(digits)
    in_stats = np.array(node.wait_for(frames_mapped=1)["row_rms_y_mm"], float)
    assert in_stats == pytest.approx(profile(arcs, "row", "rms_y_mm"), rel=1e-3, nan_ok=True)


@pytest.mark.parametrize("knots", [1, [1], [[0, "1"]], [[0, 1]] * 65])
def test_bad_knots_are_refused(tpcd, knots):
    result = unpack(tpcd.reco(empty_frame()).stdout)
    for message in result:
        message["conditions"]["distortion_scale_knots"] = knots
    assert "`distortion_scale_knots`" in tpcd("qa", "-", input=pack(result), status=1).stderr


def test_a_nodes_maps_are_those_of_qa(start_node, result, report):
    assert result[0]["count"] < 100000  # or the node would thin them
    node = start_node("--http", 0, "--set=output.messages=tracks")
    before = node.stats()
    assert (before["frames_mapped"], before["row_gain"]) == (0, [None] * ROWS)
    assert [node.get(path)[0] for path in ("/", "/live.json", "/event", "/pads/0")] == [
        *(200, 200),
        *(404, 404),
    ]
    node.send(of_type(result, "clusters"))
    stats = node.wait_for(frames_mapped=1)
    for by in ("sector", "row"):
        for name in FIGURES:
            expected = profile(report, by, name)
            assert stats[f"{by}_{name}"] == pytest.approx(expected, rel=1e-3), name
    assert (
        f'tpcd_sector_gain{{sector="4"}} {stats["sector_gain"][4]:.17g}' in node.get("/metrics")[1]
    )

    pads = np.frombuffer(base64.b64decode(json.loads(node.get("/pads/4")[1]) + "=="), "u1")
    assert (2 ** (pads[::5] / 8) - 1).sum() == pytest.approx(
        sum(column(result[0], "sector") == 4), rel=0.05
    )
    assert {node.get(f"/pads/{text}")[0] for text in ("36", "-1", "4x", "")} == {404}
    wait_for(lambda: node.get("/event")[0] == 200)
    for path in ("/", "/event"):
        assert not re.search(r"https?:(?!//www\.w3\.org/2000/svg)", node.get(path)[1])


def test_a_large_frame_is_sampled_and_its_hot_pad_is_named(start_node, result):
    clusters, copies = result[0], 4
    columns = {name: np.tile(column(clusters, name), copies) for name in ("sector", "row", "pad")}
    count = copies * clusters["count"]
    time = np.repeat(np.arange(copies) * BINS, clusters["count"])
    columns["time"] = np.tile(column(clusters, "time"), copies) + time
    for name, value in (("sector", 9), ("row", 5), ("pad", 20)):
        columns[name][::500] = value
    long = {k: v * copies if isinstance(v, bytes) else v for k, v in clusters.items()}
    long = changed(long, **columns) | {"count": count, "bins": copies * BINS}
    node = start_node("--http", 0)
    node.send([long])
    stats = node.wait_for(frames_mapped=1)
    pads = np.frombuffer(clusters["conditions"]["pads"], "<u2").sum()
    assert np.mean(stats["sector_cluster_occupancy"]) == pytest.approx(
        100 * count / (SECTORS * pads * copies * BINS), rel=0.01
    )
    assert (stats["hot_pads"], stats["sector_hot_pads"][9]) == ([[9, 5, 20]], 1)
    wait_for(lambda: node.get("/event")[0] == 200)
    assert re.search(r"<title>Latest event: 1 in [2-9] tracks, 1 in [2-9]", node.get("/event")[1])


def test_the_live_event_has_the_decays_of_its_tracks(start_node, decays):
    clusters, tracks = unpack(decays[1].read_bytes())[:2]
    node = start_node("--http", 0)
    node.send([clusters])
    wait_for(lambda: node.get("/event")[0] == 200)
    scene = json.loads(re.search(r'json">(.*?)</script>', node.get("/event")[1], re.S)[1])
    stride, qpt = tracks["count"] // 1000 + 1, column(tracks, "qpt")
    assert stride > 1
    for table, names in [
        ("kinks", ("kink_mother", "kink_daughter")),
        ("v0s", ("v0_positive", "v0_negative")),
    ]:
        pairs = np.stack([np.frombuffer(tracks[name], "<u4") for name in names], 1)
        shown = [[scene["tracks"][int(track)][2] for track in row[:2]] for row in scene[table]]
        assert len(shown) > 2
        assert shown == pytest.approx(qpt[pairs[pairs[:, 0] % stride == 0]], rel=1e-5)
