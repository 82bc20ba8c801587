"""A user's own events: from arrays and files to digits, tracks and truth."""

import gzip
import io
import itertools
import sys

import numpy as np
import pyarrow.parquet
import pyhepmc
import pytest
import uproot

from support import run

# isort: split
import tpcd

QUIET = {"noise": 0, "threads": 1}
PAIR = {"pdg": [211, -321], "px": [0.5, -0.75], "py": [0.25, 0.5], "pz": [0.25, -0.5]}
CURVATURE = 2.99792458e-4 * 5.00668  # 1/cm at 1 GeV/c, in the default field


@pytest.fixture(scope="module")
def reconstructor():
    with tpcd.Reconstructor(threads=1) as made:
        yield made


@pytest.fixture
def matched(reconstructor):
    def one_frame(event, **options):
        (frame,) = tpcd.simulate(event, trigger=True, **QUIET | options)
        (result,) = tpcd.match(reconstructor.reconstruct(frame), frame)
        return result

    return one_frame


def digits_of(frames):
    """Sector, time in the run, row, pad and charge, in order."""
    rows = [
        np.stack(
            [np.full(len(d), s), d["time"] + f.number * f.bins, d["row"], d["pad"], d["charge"]], 1
        )
        for f in frames
        for s in f.digits.sectors
        for d in [f.digits[s]]
    ]
    rows = np.concatenate(rows)
    return rows[np.lexsort(rows.T)]


def bytes_of(frames):
    tpcd.write(file := io.BytesIO(), frames)
    return file.getvalue()


def steps(step_mm=5.0, kev_per_cm=1.6, z0=0.0, ends=True, **more):
    """A positive pion of 1 GeV/c from the beam line, within the gas, in Geant4's units."""
    radius, path = 10 / CURVATURE, np.arange(800, 2500, step_mm)
    phi = 0.1 + path / radius
    x, y, z = (
        radius * (np.sin(phi) - np.sin(0.1)),
        radius * (np.cos(0.1) - np.cos(phi)),
        z0 + 0.3 * path,
    )
    columns = {"x": x[:-1], "y": y[:-1], "z": z[:-1], "track": 7, "pdg": 211, "pz": 300}
    columns |= {"px": 1e3 * np.cos(phi[:-1]), "py": 1e3 * np.sin(phi[:-1])}
    columns |= {"end_x": x[1:], "end_y": y[1:], "end_z": z[1:]} if ends else {}
    return tpcd.Deposits(**columns | {"energy": kev_per_cm * 1e-4 * step_mm} | more)


def test_particles_that_head_for_the_detector_from_outside_are_counted():
    places = {"x": 0, "y": [400, 400, 0, 0], "z": [0, 0, 260, 260], "vertex": (0, 0, 0)}
    given = tpcd.Particles(pdg=13, px=0.1, py=[-4, 4, 1, 1], pz=[0, 0, -1, 1], **places)
    with pytest.warns(UserWarning, match="from outside the TPC, were left out: 2$"):
        (frame,) = tpcd.simulate(given)
    assert list(frame.true_particles.rows) == [0, 0, 0, 0]


def test_particles_come_back_as_tracks_and_all_are_in_the_truth(matched):
    given = tpcd.Particles(
        pdg=[211, 3312, -13, 2112, 2212, 1000020030, -211],
        px=[0.5, 1, -1, 1, 0, 0, 0.3],
        py=[0.1, 0, 0.2, 0, 0, 8.4, -0.6],
        pz=[0.2, 0, -0.3, 0, 6800, 1, 0.2],
        x=[0, 0, 0, 0, 0, 0, 5],
        y=0,
        z=-4,
        vertex=(0, 0, -4),
    )
    with pytest.warns(UserWarning, match="does not follow.* were left out: 1$"):
        frame = matched(given)
    p, t, (vertex,) = frame.true_particles, frame.tracks, frame.true_collisions.z
    assert (vertex, list(frame.true_collisions.primaries)) == (-4, [4])
    assert list(p.given) == [0, 2, 4, 5, 6]
    assert list(p.primary) == [1, 1, 1, 1, 0]
    assert list(p.found) == list(p.rows > 0) == [True, True, False, True, True]
    track, own = p.track[p.found], p.given[p.found]
    momentum = t.at_beam_line().momentum[track] * [[1], [1], [2], [1]]
    sent = np.stack([given.px, given.py, given.pz], 1)[own]
    assert (np.linalg.norm(momentum - sent, axis=1) < 0.08 * np.linalg.norm(sent, axis=1)).all()
    assert list(t.charge[track]) == [1, 1, 1, -1]
    assert list(t.true_pdg[track]) == list(given.pdg[own])
    assert t.at_beam_line().z[track[:3]] == pytest.approx(-4, abs=1)
    # Helium ionises four times as much, and a truncated mean rises faster than that.
    assert 4 < t.dedx[track[2]] / t.dedx[track[0]] < 7


def test_events_pile_up_in_one_stream_however_it_is_cut():
    events = [tpcd.Particles(**PAIR)] * 40
    frames = list(tpcd.simulate(events, rate=400e3, bins=300, **QUIET))
    time = np.concatenate([f.true_collisions.time + f.number * f.bins for f in frames])
    assert list(np.concatenate([f.true_collisions.event for f in frames])) == list(range(40))
    assert np.diff(time).mean() == pytest.approx(12.5, rel=0.4)
    assert np.diff(time).std() == pytest.approx(12.5, rel=0.5)
    z = np.concatenate([f.true_collisions.z for f in frames])
    assert z.std() == pytest.approx(6, rel=0.35)
    assert list(np.concatenate([f.true_particles.origin_z for f in frames])) == list(z.repeat(2))
    whole = list(tpcd.simulate(iter(events), rate=400e3, bins=2500, noise=0, threads=2))
    assert len(whole) == 1 < len(frames)
    np.testing.assert_array_equal(digits_of(frames), digits_of(whole))
    other = next(tpcd.simulate(events, rate=400e3, bins=300, seed=2, **QUIET))
    assert other.true_collisions.time[1] != frames[0].true_collisions.time[1]


def test_events_are_taken_as_they_are_needed():
    numbers = itertools.count()
    frames = tpcd.simulate((tpcd.Particles(**PAIR) for _ in numbers), run=9, **QUIET)
    assert [(f.run, f.number) for f in itertools.islice(frames, 2)] == [(9, 0), (9, 1)]
    assert next(numbers) == 3
    assert list(tpcd.simulate([])) == []


def test_the_simulators_collisions_pile_up_on_a_triggered_event(matched):
    frame = matched(tpcd.Particles(**PAIR), pp_rate=30e3)
    collisions, particles = frame.true_collisions, frame.true_particles
    ours = collisions.event == 0
    assert list(collisions.time[ours]) == [frame.time0] == [20]
    assert list(collisions.event[~ours]) == [tpcd.NO_LABEL] * (len(collisions) - 1) != []
    assert (np.diff(collisions.time) > 0).all()
    given = particles.given != tpcd.NO_LABEL
    assert list(particles.collision[given]) == list(collisions.id[ours]) * 2
    assert particles.found[given].all()


@pytest.mark.parametrize(
    "shape", [{}, {"step_mm": 1.0, "ends": False}, {"step_mm": 45.0, "z0": -500.0}], ids=str
)
def test_deposits_give_their_track_and_its_truth(matched, shape):
    frame = matched(steps(**shape))
    p, t = frame.true_particles, frame.tracks
    assert (list(p.given), list(p.primary), list(p.found)) == ([7], [1], [True])
    assert 140 < p.rows[0] <= 152
    assert (p.pt[0], p.qpt[0], p.tgl[0]) == pytest.approx((1, 1, 0.3), rel=1e-4)
    assert (t.qpt[p.track[0]], t.tgl[p.track[0]]) == pytest.approx((1, 0.3), rel=0.03)
    assert t.at_beam_line().z[p.track[0]] == pytest.approx(shape.get("z0", 0) / 10, abs=0.5)


def test_a_deposit_gives_the_charge_of_its_electrons_at_its_time():
    def charge_and_time(**more):
        depths = np.linspace(2400, 2405, 30)  # over a bin, since a pulse's sum depends on its phase
        points = [tpcd.Deposits(track=1, x=1000, y=100, z=z, energy=0.005, **more) for z in depths]
        digits = digits_of(
            tpcd.simulate(points, settings={"drift.attachment": 0}, bins=100, **QUIET)
        )
        return digits[:, 4].sum() / tpcd.CHARGE_UNIT / 30, np.average(
            digits[:, 1] % 100, weights=digits[:, 4]
        )

    # The figures of docs/simulator.md: the gain, the ADC counts of an electron, a pulse's area.
    area_bins = 55 * 24 / 4**5 * 0.16 / 0.1996
    expected = 5000 / 37.3 * 2000 * (1.602e-4 * 20 * 1024 / 2200) * area_bins
    (charge, time), (_, later) = charge_and_time(), charge_and_time(time=2000)
    assert charge == pytest.approx(expected, rel=0.07)
    assert later - time == pytest.approx(2 / 0.1996, abs=0.1)


@pytest.mark.parametrize(("time", "frames"), [(10, 1), (150e3, 3)])
def test_frames_come_until_a_late_deposit_has_arrived(time, frames):
    deposit = tpcd.Deposits(track=1, x=1000, y=100, z=1, energy=0.005, time=time)
    made = list(tpcd.simulate(deposit, **QUIET))
    assert len(made) == frames
    assert len(digits_of(made[-1:])) > 0


def test_a_short_frame_does_not_cut_the_last_event():
    whole, cut = (tpcd.simulate(tpcd.Particles(**PAIR), bins=n, **QUIET) for n in (600, 200))
    assert sorted(map(tuple, digits_of(cut))) == sorted(map(tuple, digits_of(whole)))


def test_interleaved_tracks_are_told_apart_and_deposits_outside_are_counted(matched):
    one, other = steps(), steps(z0=300.0, track=2, parent=7)
    columns = {k: np.stack([one[k], other[k]], 1).ravel() for k in one}
    columns["z"][-1] = columns["end_z"][-1] = 4000
    with pytest.warns(UserWarning, match="outside the gas were left out: [1-9]"):
        frame = matched(tpcd.Deposits(**columns, parent=np.tile([0, 7], len(one))))
    p = frame.true_particles
    assert (list(p.given), list(p.primary), list(p.found)) == ([2, 7], [0, 1], [True, True])


@pytest.mark.parametrize(
    ("event", "options", "error"),
    [
        (lambda: tpcd.Particles(**PAIR, x=0), {}, "x, y, z must come together"),
        (
            lambda: tpcd.Particles(**PAIR | {"px": [1, np.nan]}),
            {},
            "`px` holds a value that is not finite",
        ),
        (lambda: tpcd.Particles(**PAIR | {"px": [1, 2, 3]}), {}, "shape"),
        (lambda: tpcd.Particles(**PAIR, vertex=[0, 0]), {}, "not x, y and z"),
        (
            lambda: tpcd.Particles(**PAIR | {"pz": 1e30}),
            {},
            "event 0: particle 0 is not finite, or beyond",
        ),
        (lambda: steps(energy=1600), {}, "check the unit"),
        (lambda: steps(energy=-1), {}, "check the unit"),
        (lambda: steps(time=1e12), {}, "comes at 1e.12 ns"),
        (steps, {"rates": 1}, 'no option "rates"'),
        (steps, {"rate": -1}, "rate in Hz is -1"),
        (steps, {"bins": 1.5}, "`bins` is 1.5"),
        (steps, {"bins": 10}, "ends before its event"),
        (steps, {"rate": 1e3, "trigger": True}, "needs a `rate` of 0"),
        (steps, {"pp_rate": 1, "pbpb_rate": 1}, "not both"),
        (steps, {"dndeta": 100}, "needs `pp_rate`"),
    ],
)
def test_bad_input_is_refused_with_its_cause(event, options, error):
    with pytest.raises(tpcd.Error, match=error):
        list(tpcd.simulate(event(), **options))


@pytest.fixture
def hepmc(tmp_path):
    """In MeV and mm: a pion and a K0S that decays, twice; the second time off the origin."""
    with pyhepmc.open(tmp_path / "a.hepmc3", "w") as file:
        for z in (0, 25):
            event = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.MM)
            first, decay = pyhepmc.GenVertex((0, 0, z, 0)), pyhepmc.GenVertex((30, 0, z, 35))
            first.add_particle_in(pyhepmc.GenParticle((0, 0, 7e6, 7e6), 2212, 4))
            first.add_particle_out(pyhepmc.GenParticle((0, 500, 250, 576), 211, 1))
            first.add_particle_out(kaon := pyhepmc.GenParticle((1000, 0, 0, 1117), 310, 2))
            decay.add_particle_in(kaon)
            for sign in (1, -1):
                decay.add_particle_out(
                    pyhepmc.GenParticle((500, 206 * sign, 0, 558), 211 * sign, 1)
                )
            event.add_vertex(first)
            event.add_vertex(decay)
            file.write(event)
    return tmp_path / "a.hepmc3"


def test_hepmc_gives_its_final_particles_where_they_start(hepmc):
    packed = hepmc.with_suffix(".gz")
    packed.write_bytes(gzip.compress(hepmc.read_bytes()))
    moved, placed = tpcd.simulate(packed, **QUIET)
    assert moved.true_collisions.z[0] != 0
    assert placed.true_collisions.z[0] == 2.5
    for frame in (moved, placed):
        p, c = frame.true_particles, frame.true_collisions
        assert (list(p.pdg), list(p.primary)) == ([211, 211, -211], [1, 0, 0])
        assert p.pt == pytest.approx([0.5, 0.5408, 0.5408], rel=1e-3)
        assert p.origin_x - c.x == pytest.approx([0, 3, 3], abs=1e-5)
        assert p.origin_z == pytest.approx(c.z[0])


@pytest.mark.parametrize(("unit", "cm"), [("MM", 0.1), ("mm", 0.1), ("CM", 1)])
def test_a_hepmc_events_own_position_has_its_unit(hepmc, unit, cm):
    text = hepmc.read_text().replace("E 0 2 5", "E 0 2 5 @ 0 0 50 0", 1)
    hepmc.write_text(text.replace("MEV MM", f"MEV {unit}"))
    event = next(tpcd.read_events(hepmc))
    assert (event.vertex[2], event.z[0], event.x[1]) == pytest.approx((50 * cm, 50 * cm, 30 * cm))


@pytest.mark.parametrize("form", ["hepmc3", "hepmc2"])
def test_a_hepmc_event_may_be_empty(hepmc, form):
    with pyhepmc.open(hepmc) as file:
        first, last = file
    with pyhepmc.open(hepmc, "w", format=form) as file:
        for event in (first, pyhepmc.GenEvent(), last):
            file.write(event)
    assert [len(frame.true_particles) for frame in tpcd.simulate(hepmc, **QUIET)] == [3, 0, 3]


def test_a_damaged_hepmc_file_does_not_end_in_silence(hepmc):
    text = hepmc.read_text()
    for damaged, error in [
        (text[: text.rindex("\nP ") + 1], "event 1 is damaged"),
        (text.replace("\nP 2 ", "\nP 9 ", 1), "event 0 is damaged"),
        (text.replace("MEV MM", "KEV MM"), "event 0 has units other than"),
        ("1 2 3\n", "no HepMC text"),
    ]:
        hepmc.write_text(damaged)
        with pytest.raises(tpcd.FormatError, match=f"a.hepmc3: .*{error}"):
            list(tpcd.read_events(hepmc))
    hepmc.write_text(text[: text.rindex(" 1\n") + 1])
    with pytest.warns(UserWarning, match="last event may be cut"):
        list(tpcd.read_events(hepmc))


def test_a_generator_may_pipe_its_events_in(hepmc):
    command = [sys.executable, "-m", "tpcd", "simulate", "-", "--noise", 0, "-o", "-"]
    chatty = hepmc.read_bytes().replace(b"\nE ", b"\n1000 events have been generated\nE ")
    assert run(*command, input=chatty).stdout == bytes_of(tpcd.simulate(hepmc, **QUIET))


TABLE = {
    "event": [5, 3, 5],
    "pdg": [211, 13, -321],
    "px": [0.5, 1, -0.75],
    "py": [0.25, 0, 0.5],
    "pz": [0.25, 0, -0.5],
}
ROWS = ["5,211,0.5,0.25,0.25", "3,13,1,0,0", "5,-321,-0.75,0.5,-0.5"]
TEXTS = {
    "plain": "\n".join([",".join(TABLE), *ROWS]),
    "sheet": "\ufeffMy events\r\n\r\nEvent; PDG ;PX;PY;PZ;\r\n;;;;\r\n"
    + "\r\n".join(ROWS).replace(",", ";").replace(".", ","),
    "numpy": "# " + "\n".join([",".join(TABLE), *ROWS]).replace(",", "  "),
    "units": "Event pdg Px (MeV/c) py_keV pz/GeV\n5 211 500 25e4 0.25\n3 13 1000 0 0\n"
    "5 \u2212321 \u2212750 5e5 -0.5",
    "geant4": "\n".join(
        ["#title steps", "#separator 44", *(f"#column double {n}" for n in TABLE), *ROWS]
    ),
}
TEXTS["geant4 with semicolons"] = TEXTS["geant4"].replace("44", "59").replace(",", ";")


@pytest.mark.parametrize("form", [*TEXTS, "npz", "parquet", "root", "rntuple.root"])
def test_every_form_of_a_table_gives_the_same_events(form, tmp_path):
    path, arrays = tmp_path / f"a.{form}", {k: np.array(v) for k, v in TABLE.items()}
    if form == "npz":
        np.savez(path, **arrays)
    elif form == "parquet":
        pyarrow.parquet.write_table(pyarrow.table(arrays), path)
    elif form == "root":
        with uproot.recreate(path) as file:
            file.mktree("events", {k: v.dtype for k, v in arrays.items()}).extend(arrays)
    elif form == "rntuple.root":
        with uproot.recreate(path) as file:
            file.mkrntuple("events", arrays)
    else:
        (path := path.with_suffix(".CSV")).write_text(TEXTS[form])
    muon, pair = tpcd.read_events(path)
    assert list(muon.pdg) == [13]
    assert {name: list(pair[name]) for name in pair} == PAIR


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("event,pdg,px,py\n0,211,1,0\n", "`pz` is absent"),
        ("event,pdg,px,py,pz\n\n0,pi+,1,0,0\n", "line 3: `pdg` is 'pi\\+'"),
        ("event,pdg,px,py,pz\n0,211,1,5,0,0\n", "line 2 has 6 values"),
        ("event,pdg,px,PX,py,pz\n", "`px` twice"),
        ("event,track,x,y,z,energy,pdg,px,py,pz\n", "--deposits"),
        ("event,pdg,px,py,pz\n0,211,nan,0,0\n", "line 2: `px` is 'nan'"),
        ("event,pdg,px,py,pz\n#REF!,211,1,0,0\n", "line 2: `event` is '#REF!'"),
        ("event,pdg,px,py,pz\n7,2.5,1,0,0\n", "event 7: `pdg` holds"),
        ("event,pdg,px (cm),py,pz\n", "`px` cannot have the unit 'cm'"),
        ("event,pdg,px,py,pz,vertex_z\n", "vertex_x, vertex_y, vertex_z must come together"),
        (
            "event,pdg,px,py,pz,vertex_x,vertex_y,vertex_z\n4,13,1,0,0,0,0,1\n4,13,1,0,0,0,0,9\n",
            "event 4: its rows differ in vertex_x",
        ),
        ("0,211,1,0,0\n", "names `event`"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, error, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(tpcd.FormatError, match=f"a.csv: .*{error}"):
        list(tpcd.read_events(tmp_path / "a.csv"))


@pytest.mark.parametrize("name", ["a.root", "a.hepmc.bz2", "a.csv.gz"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(b"root")
    with pytest.raises(tpcd.FormatError, match=f"{name}: "):
        list(tpcd.read_events(tmp_path / name))


def test_no_optional_column_is_passed_over_in_silence(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("event,track,X [cm],y,z_m,energy (keV),Time (µs),parentID\n0,1,90,2,1,5,3,7\n")
    with pytest.warns(UserWarning, match="not read: parentID$"):
        (event,) = tpcd.read_events(path, deposits=True)
    values = [event[name][0] for name in ("x", "y", "z", "energy", "time")]
    assert values == pytest.approx([900, 2, 1000, 0.005, 3000])
    path.write_text("event,pdg,px,py,pz,x (mm),y (mm),z (mm)\n0,211,1,0,0,30,0,0\n")
    assert list(next(tpcd.read_events(path)).x) == [3]


def test_the_command_gives_the_functions_bytes_and_spares_its_input(tmp_path):
    path, event = tmp_path / "steps.npz", steps()
    np.savez(path, event=np.zeros(len(event)), **event)
    command = [sys.executable, "-m", "tpcd", "simulate", path, "--deposits", "--noise", 0]
    done = run(*command, "--seed", 3, "--trigger", "--set", "drift.velocity=2.7", "-o", "-")
    frames = tpcd.simulate(
        path, None, {"drift.velocity": 2.7}, deposits=True, seed=3, trigger=True, **QUIET
    )
    assert done.stdout == bytes_of(frames)
    assert "1 events, 1 frames" in done.stderr
    assert "is also an input" in run(*command, "-o", path, status=1).stderr
