"""`tpcd qa`: its figures against a computation of our own, and the quality that they show."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from harness import ROOT, manual
from messages import DIGIT, column, empty_frame, of_type, pack, unpack, without

BINS = 400
NOBODY = 2**32 - 1


def report(tpcd, *arguments):
    return json.loads(tpcd("qa", *arguments, "--json").stdout)


def write(path, messages):
    path.write_bytes(pack(messages))
    return path


@pytest.fixture(scope="module")
def files(tpcd, tmp_path_factory):
    """Four frames that are shorter than a drift, so that many particles cross a border."""
    digits = tmp_path_factory.mktemp("qa") / "digits.tpc"
    results = digits.with_name("results.tpc")
    collisions = ["--rate", 3e4, "--dndeta", 60, "--noise", 0.7, "--seed", 5]
    tpcd("sim", *collisions, "--bins", BINS, "--frames", 4, "--truth", "-o", digits)
    tpcd("reco", digits, "-o", results, "--backend", "cpu")
    return digits, results


@pytest.fixture(scope="module")
def truth(files):
    return unpack(files[0].read_bytes())


@pytest.fixture(scope="module")
def results(files):
    return unpack(files[1].read_bytes())


@pytest.fixture(scope="module")
def judged(tpcd, files):
    return report(tpcd, files[1], "--truth", files[0])


def particles_of(truth):
    whole = {"id": "<u4", "primary": "<u4", "rows": "<u4"}
    names = [*whole, "pt", "eta", "tgl", "qpt", "time0", "last_time"]
    particles = {}
    for m in of_type(truth, "truth_particles"):
        for values in zip(*(np.frombuffer(m[k], whole.get(k, "<f4")) for k in names), strict=True):
            p = dict(zip(names, map(float, values), strict=True))
            particles[p["id"]] = p | {k: p[k] + BINS * m["frame"] for k in ("time0", "last_time")}
    return particles


def tracks_of(truth, results):
    """Each track that counts, with its main particle, its purity, and that particle's rows."""
    cells = {}
    for d, labels in zip(of_type(truth, "digits"), of_type(truth, "truth_labels"), strict=True):
        digit = np.frombuffer(d["data"], DIGIT)
        where = digit["row"], digit["pad"], digit["time"] + BINS * d["frame"]
        keys = zip(*(values.tolist() for values in where), strict=True)
        ids = np.frombuffer(labels["data"], "<u8").tolist()
        cells.setdefault(d["sector"], {}).update(zip(keys, ids, strict=True))

    def label(sector, row, pad, time):
        around = [(int(pad) + i, int(time) + k) for k in (0, 1) for i in (0, 1)]
        around = [(p, t) for p, t in around if (row, p, t) in cells[sector]]
        nearest = min(around, key=lambda c: (c[0] - pad) ** 2 + (c[1] - time) ** 2, default=None)
        return set(divmod(cells[sector][row, *nearest], 2**32)) - {NOBODY} if nearest else set()

    for c, t in zip(of_type(results, "clusters"), of_type(results, "tracks"), strict=True):
        sector, row, pad, time = (column(c, k).tolist() for k in ("sector", "row", "pad", "time"))
        start = BINS * t["frame"]
        for i, members in enumerate(
            np.split(column(t, "cluster"), column(t, "first_cluster")[1:-1])
        ):
            if len(members) < 20:
                continue
            labels = [label(sector[k], row[k], pad[k], time[k] + start) for k in members]
            [(main, votes)] = Counter(p for ids in labels for p in ids).most_common(1)
            yield {
                "particle": main,
                "pure": votes / len(members) >= 0.9,
                "rows": len(
                    {row[k] for k, ids in zip(members, labels, strict=True) if main in ids}
                ),
                "size": len(members),
                "time0": start + float(column(t, "time0")[i]),
                "tgl": column(t, "tgl")[i],
                "qpt": column(t, "qpt")[i],
                "sigma_qpt": np.sqrt(column(t, "cov")[15 * i + 14]),
            }


def test_the_figures_equal_an_independent_computation(truth, results, judged):
    tracks, pure = list(tracks_of(truth, results)), {}
    for track in tracks:
        if track["pure"]:
            pure.setdefault(track["particle"], []).append(track)
    wanted = [
        p
        for p in particles_of(truth).values()
        if p["primary"] and p["pt"] > 0.1 and abs(p["eta"]) < 0.9 and p["rows"] >= 70
        if p["time0"] >= 0 and p["last_time"] + 5 < 4 * BINS
    ]
    best = [(p, max(pure[p["id"]], key=lambda t: t["rows"])) for p in wanted if p["id"] in pure]
    found = [(p, t) for p, t in best if 2 * t["rows"] >= p["rows"]]
    fitted = [(p, t) for p, t in found if p["pt"] > 0.2]
    impure = sum(not t["pure"] for t in tracks)

    def width(values):
        return np.percentile(np.abs(values), 68.27)

    expected = {
        "tracks": len(tracks),
        "clusters_per_track": np.mean([t["size"] for t in tracks]),
        "primaries": len(wanted),
        "efficiency": 100 * len(found) / len(wanted),
        "coverage": 100 * np.mean([min(t["rows"] / p["rows"], 1) for p, t in found]),
        "fakes": 100 * impure / (impure + len(pure)),
        "clones": 100 * np.mean([len(pure[p["id"]]) - 1 for p, _ in fitted]),
        "sigma_tgl_e3": width([1e3 * (t["tgl"] - p["tgl"]) for p, t in fitted]),
        "sigma_time0_bins": width([t["time0"] - p["time0"] for p, t in fitted]),
        "sigma_pt_percent": width(
            [100 * (t["qpt"] / p["qpt"] - 1) for p, t in fitted if p["pt"] < 1]
        ),
        "pull_qpt": width([(t["qpt"] - p["qpt"]) / t["sigma_qpt"] for p, t in fitted]),
    }
    assert len(fitted) > 300
    assert {k: judged["figures"][k] for k in expected} == pytest.approx(expected, rel=1e-3)
    assert sum(judged["by"]["pt"]["samples"]["efficiency"]) == len(wanted)
    assert sum(judged["by"]["occupancy"]["samples"]["efficiency"]) == len(wanted)


def test_the_quality_holds(tpcd, tmp_path):
    digits, results = tmp_path / "digits.tpc", tmp_path / "results.tpc"
    collisions = ["--rate", 5e4, "--dndeta", 80, "--noise", 0.7, "--seed", 3]
    tpcd("sim", *collisions, "--bins", 2000, "--truth", "-o", digits)
    tpcd("reco", digits, "-o", results, "--backend", "cpu")
    figures = report(tpcd, results, "--truth", digits)["figures"]
    least = {"primaries": 1000, "efficiency": 99, "efficiency_secondary": 97, "coverage": 95}
    least |= {"species_pion": 95, "species_kaon": 85, "collision_efficiency": 90}
    most = {"fakes": 0.5, "clones": 1.5, "sigma_pt_percent": 0.9, "sigma_dedx_percent": 6.3}
    most |= {"sigma_y_mm": 0.45, "sigma_z_mm": 0.45, "sigma_time0_bins": 0.3, "collision_fakes": 0}
    assert {k: figures[k] for k in least if figures[k] < least[k]} == {}
    assert {k: figures[k] for k in most if figures[k] > most[k]} == {}
    for name in ("y", "z", "snp", "tgl", "qpt"):
        assert figures[f"pull_{name}"] == pytest.approx(1, abs=0.2), name


def test_parts_and_their_order_change_nothing(tpcd, files, truth, judged, tmp_path):
    small = ["--set", "node.part_bytes=65536"]
    parts = unpack(tpcd("reco", files[0], "-o", "-", "--backend", "cpu", *small).stdout)
    assert max(m.get("parts", 1) for m in of_type(parts, "tracks")) > 1
    parts.sort(key=lambda m: -m.get("part", 0) + 1000 * m["frame"])
    backwards = [
        m | {"data": np.frombuffer(m["data"], "<u8")[::-1].tobytes()} if "data" in m else m
        for m in reversed(truth)
    ]
    digits = write(tmp_path / "digits", of_type(backwards, "digits"))
    rest = write(tmp_path / "rest", [m for m in backwards if m["type"] != "digits"])
    again = report(tpcd, write(tmp_path / "parts", parts), "--truth", digits, "--truth", rest)
    assert again == judged


def test_clusters_from_a_neighbouring_frame_find_their_truth(tpcd, files, results, tmp_path):
    """Frame 1 is published as if frame 2 had taken all of it over."""

    def earlier(m, *names):
        return m | {"frame": 2} | {k: (column(m, k) - BINS).tobytes() for k in names}

    clusters, tracks = (m for m in results if m["frame"] == 1)
    borrowed = earlier(clusters, "time") | {"flags": bytes([16]) * clusters["count"]}
    moved = [borrowed, earlier(tracks, "time0", "collision_time")]
    home, away = (
        report(tpcd, write(tmp_path / "results", messages), "--truth", files[0])
        for messages in ([clusters, tracks], moved)
    )
    assert home["samples"]["fakes"] == away["samples"]["fakes"] > 100
    assert home["figures"]["fakes"] == away["figures"]["fakes"] < 2
    assert (away["figures"]["clusters"], away["figures"]["frames_unmatched"]) == (0, 3)


def test_only_the_oldest_columns_are_needed(tpcd, truth, results, judged, tmp_path):
    newer = ["collision", "first_time", "last_time", "collisions", "species", "sigma_time0"]
    newer += ["missing", "conditions", "time0_source", "sides", "legs"]
    bare = [without(m, *newer) for m in truth + results if m["type"] != "truth_collisions"]
    path = write(tmp_path / "both", bare)
    figures = report(tpcd, path, "--truth", path)["figures"]
    assert not any(re.search("collision|species|pull_time0", name) for name in figures)
    for name in ("primaries", "efficiency", "fakes", "pull_y", "pull_z"):
        assert figures[name] == pytest.approx(judged["figures"][name], rel=0.02)


def test_collisions_are_judged_by_their_place(tpcd, files, truth, results, tmp_path):
    """Every frame lists every true collision: the first 5 cm off, the others by their error."""
    listed = of_type(truth, "truth_collisions")
    time = np.concatenate([np.frombuffer(m["time"], "<f4") + BINS * m["frame"] for m in listed])
    z = np.concatenate([np.frombuffer(m["z"], "<f4") for m in listed]) + 0.25
    z[0] += 5

    def with_collisions(m):
        values = {"time": time + 0.5 - BINS * m["frame"], "z": z}
        values |= {"sigma_time": np.full_like(z, 0.25), "sigma_z": np.full_like(z, 0.25)}
        kept = {k: v for k, v in m.items() if not k.startswith("collision")}
        columns = {f"collision_{k}": v.astype("<f4").tobytes() for k, v in values.items()}
        return kept | columns | {"collisions": len(z)}

    made = [with_collisions(m) if m["type"] == "tracks" else m for m in results]
    figures = report(tpcd, write(tmp_path / "made", made), "--truth", files[0])["figures"]
    expected = {"fakes": 100 / len(z), "efficiency": 100, "pull_time": 2, "pull_z": 1}
    assert {k: figures[f"collision_{k}"] for k in expected} == pytest.approx(expected, rel=1e-3)


def test_against_names_the_unmatched_and_the_differences(tpcd, results, tmp_path):
    clusters, tracks = (m for m in results if m["frame"] == 1)
    first = column(tracks, "first_cluster").copy()
    lost, size = next((i, n) for i, n in enumerate(np.diff(first)) if n > 100)
    members = np.delete(column(tracks, "cluster"), np.s_[first[lost] : first[lost + 1]])
    first[lost + 1 :] -= size
    changed = {
        "first_cluster": first,
        "cluster": members,
        "qpt": column(tracks, "qpt") * np.float32(1.02),
        "dedx": column(tracks, "dedx") / np.float32(1.1),
    }
    other = [
        clusters | {"pad": (column(clusters, "pad") + np.float32(0.1)).tobytes()},
        without(tracks, "conditions", "sides") | {k: v.tobytes() for k, v in changed.items()},
    ]
    here = write(tmp_path / "here", results)
    arguments = [here, "--against", write(tmp_path / "there", other)]
    compared = report(tpcd, *arguments)
    expected = {"other_matched": 100, "alone": 1, "other_alone": 0, "frames_unmatched": 3}
    expected |= {"pt_difference_percent": 2, "dedx_difference_percent": 10, "pt_spread_percent": 0}
    assert {k: compared["figures"][k] for k in expected} == pytest.approx(expected, abs=1e-3)
    assert [(u["frame"], u["track"], u["clusters"]) for u in compared["unmatched"]] == [
        (1, lost, size)
    ]
    assert re.search(
        rf"only here\n.*\n +1 +{lost} +{size} ", tpcd("qa", *arguments).stdout.decode()
    )


def test_dropped_and_incomplete_frames_are_counted(tpcd, results, tmp_path):
    dropped = {"type": "dropped", "version": 1, "run": 1, "frame": 9, "bins": BINS, "reason": ""}
    messages = [m | {"missing": [3]} if m["frame"] == 0 else m for m in results[:-1]]
    done = tpcd("qa", write(tmp_path / "results", [*messages, dropped]), "--binned")
    assert "sectors missing" in done.stderr
    table = dict(re.findall(r"^(frames\w*) +(\d+)", done.stdout.decode(), re.MULTILINE))
    assert table == {"frames": "3", "frames_incomplete": "1", "frames_unusable": "2"}


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("tracks", {"version": 2}, "`version` is 2"),
        ("tracks", {"count": 2**32 - 1}, "column `alpha` has"),
        ("tracks", {"qpt": None}, "no column `qpt`"),
        ("tracks", {"cluster": 0xFF}, "a track names cluster 4294967295"),
        ("tracks", {"tgl": 0xFF}, "track 0 is not finite"),
        ("tracks", {"collision": 0x01}, "names collision"),
        ("tracks", {"conditions": {"rows": 300}}, "`rows` in `conditions`"),
        ("tracks", {"conditions": {"rows": 200}}, "row 152"),
        ("clusters", {"row": 0xFF}, "outside the detector"),
        ("truth_labels", {"data": b""}, "as many `truth_labels`"),
        ("truth_particles", {"id": 0}, "two particles with the `id` 0"),
        ("truth_particles", {"type": "other"}, "has no `truth_particles`"),
        ("truth_particles", {"run": 2}, "runs 1 and 2"),
        ("digits", {"encoding": "o2-zs"}, "needs plain digits"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tpcd, truth, results, tmp_path, kind, change, cause):
    def spoil(m):
        """A number for a column fills it with that byte."""
        filled = {k for k, v in change.items() if isinstance(v, int) and isinstance(m[k], bytes)}
        return m | change | {k: bytes([change[k]]) * len(m[k]) for k in filled}

    frame = [spoil(m) if m["type"] == kind else m for m in truth + results if m["frame"] == 1]
    path = write(tmp_path / "spoiled", frame)
    assert cause in tpcd("qa", path, "--truth", path, status=1).stderr


def test_the_wrong_files_are_refused(tpcd, files, results, tmp_path):
    digits, found = files
    other = write(tmp_path / "other", [m | {"run": 2} for m in results])
    assert "has no frame with" in tpcd("qa", digits, status=1).stderr
    assert "belongs to other data" in tpcd("qa", other, "--truth", digits, status=1).stderr
    assert "in common" in tpcd("qa", found, "--against", other, status=1).stderr
    assert "is an input file" in tpcd("qa", other, "--html", other, status=1).stderr
    assert "only one file" in tpcd("qa", "-", "--truth", "-", status=2).stderr


def test_the_manual_defines_every_figure():
    names = re.findall(
        r"X\((\w+), [A-Z]+,", (ROOT / "daemon" / "tools" / "qa" / "figures.h").read_text()
    )
    assert len(names) > 50
    assert [name for name in names if f"`{name}`" not in manual()] == []


def test_a_track_is_judged_by_its_own_frames_conditions(tpcd, files, results, tmp_path):
    """The first frame has no tracks, so what it states changes no figure of theirs."""
    first = unpack(tpcd.reco(empty_frame(bins=BINS, run=results[0]["run"])).stdout)
    other = [
        m | {"conditions": m["conditions"] | {"drift_velocity": 9.0, "bz": 0.0}} for m in first
    ]
    same, differing = (
        report(tpcd, write(tmp_path / "r.tpc", frame + results[2:]), "--truth", files[0])["figures"]
        for frame in (first, other)
    )
    for name in ("sigma_y_mm", "sigma_z_mm", "sigma_pt_percent", "collision_fakes"):
        assert same[name] == differing[name], name


def test_the_binned_figures_have_intervals(judged, results):
    by = judged["by"]["eta"]
    for name, values in by["figures"].items():
        for value, n, ends in zip(values, by["samples"][name], by["intervals"][name], strict=True):
            assert value is None or n == 1 or ends[0] <= value <= ends[1], name
            if name == "efficiency" and n:  # Wilson's ends are one of their own errors away
                for end in np.array(ends) / 100:
                    assert (value / 100 - end) ** 2 == pytest.approx(end * (1 - end) / n, abs=1e-6)
            if name == "pull_tgl" and n > 50:  # a 68% quantile of a normal has an error of 0.96/√n
                assert 0.3 < (ends[1] - ends[0]) / 2 / value * np.sqrt(n) < 2.5
    tracks = of_type(results, "tracks")
    size = np.concatenate([np.diff(column(m, "first_cluster")) for m in tracks])
    eta = np.arcsinh(np.concatenate([column(m, "tgl") for m in tracks]))
    size = size[(size >= 20) & (eta >= 0.3) & (eta < 0.6)]
    low, high = by["intervals"]["clusters_per_track"][by["edges"].index(0.3)]
    assert (high - low) / 2 == pytest.approx(size.std(ddof=1) / np.sqrt(len(size)), rel=1e-3)


def test_a_field_that_measures_no_momentum_gives_no_figures_of_it(tpcd, tmp_path):
    chamber = ["--config", ROOT / "config" / "test-beam.ini", "--set", "field.bz=0.005"]
    beam = ["--system", "beam", "--trigger", "--bins", 140, "--frames", 8, "--momentum", 0.35]
    digits, results = tmp_path / "digits.tpc", tmp_path / "results.tpc"
    tpcd("sim", *chamber, *beam, "--truth", "-o", digits)
    tpcd("reco", *chamber, digits, "-o", results, "--backend", "cpu")
    figures = report(tpcd, results, "--truth", digits)["figures"].keys()
    assert "sigma_tgl_e3" in figures
    assert not figures & {"sigma_pt_percent", "pull_qpt", "species_pion"}
