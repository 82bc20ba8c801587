"""`tpcd view`, and the pages of `qa`, `calibrate` and a node, in headless Chromium."""

import base64
import json
import re
import shutil
import signal

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

from harness import PATIENCE_S, ROOT, SMALL_COLLISIONS, wait_for
from messages import column, unpack

MARKUP = '<b id="x">&amp;\'<!--'
FRAME_DRAWN = """
    (function wait(done) { setTimeout(display.pending ? wait : done, 5, done); })(arguments[0]);"""
# The brightest pixel within 3 of a place, given from the picture's centre.
BRIGHTEST = """
    const gl = display.painter.gl, pixels = new Uint8Array(4 * 49), [x, y] = arguments;
    gl.readPixels(gl.canvas.width / 2 + x - 3, gl.canvas.height / 2 - y - 3, 7, 7,
                  gl.RGBA, gl.UNSIGNED_BYTE, pixels);
    return Math.max(...pixels.filter((_, i) => i % 4 < 3));"""
COLOURS = """
    const [canvas] = arguments, pen = canvas.getContext("2d");
    const pixels = new Uint32Array(pen.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    return new Set(pixels.filter((pixel) => pixel >>> 24 === 255)).size;"""

MARKED = """
    const canvas = byId("labels"), [x, y] = arguments;
    const around = [canvas.width / 2 + x - 3, canvas.height / 2 + y - 3, 7, 7];
    return new Uint32Array(canvas.getContext("2d").getImageData(...around).data.buffer)
        .includes(0xffffffff);"""
COUNT_PICTURES = """
    const { painter } = display, begin = painter.begin;
    window.pictures = 0;
    painter.begin = (...given) => (pictures++, begin.apply(painter, given));"""
# Those that leave their plot, or touch another.
SPOILT_LABELS = """
    const touch = (a, b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return [...document.querySelectorAll("svg")].flatMap((svg) => {
        const all = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text")].filter((text) => text.textContent);
        const boxes = texts.map((text) => text.getBoundingClientRect());
        return texts.filter((_, i) => {
            const box = boxes[i];
            return box.left < all.left || box.right > all.right || box.top < all.top ||
                box.bottom > all.bottom || boxes.some((other, k) => k < i && touch(box, other));
        }).map((text) => `${svg.ariaLabel}: ${text.textContent}`);
    });"""


@pytest.fixture(scope="module")
def browser(tpcd):
    if "TPCD_SANITIZE:BOOL=ON" in tpcd.path.with_name("CMakeCache.txt").read_text():
        pytest.skip("the pages are the same as in the normal build")
    options = webdriver.ChromeOptions()
    flags = "headless no-sandbox disable-dev-shm-usage enable-unsafe-swiftshader"
    for flag in f"{flags} disable-background-networking disable-component-update".split():
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1100,900")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver
        assert [line for line in driver.get_log("browser") if line["level"] == "SEVERE"] == []


class Page:
    def __init__(self, tpcd, browser, results, path):
        tpcd("view", results, "-o", path)
        self.browser = browser
        self.clusters, self.tracks = unpack(results.read_bytes())[:2]
        browser.get(path.as_uri())
        assert self["warning"].text == ""

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    def choose(self, name, value):
        Select(self[name]).select_by_value(value)

    def shown(self):
        return int(self["counts"].text.split()[0])

    def members(self, track):
        return column(self.tracks, "cluster")[
            slice(*column(self.tracks, "first_cluster")[track:][:2])
        ]

    def position(self, track, cluster):
        """By the formulas of docs/messages.md."""
        c = self.tracks["conditions"]
        keys = ("sector", "row", "pad", "time")
        sector, row, pad, time = (column(self.clusters, key)[cluster].item() for key in keys)
        x, width = (np.frombuffer(c[key], "<f4")[row].item() for key in ("row_x", "pad_width"))
        side = 1 if sector < c["sectors_per_side"] else -1
        y = side * (pad - (np.frombuffer(c["pads"], "<u2")[row] - 1) / 2) * width
        place = x * np.exp(1j * y / x) if c["row_shape"] == "arc" else x + 1j * y
        turns = c["first_sector_angle"] / 360 + sector / c["sectors_per_side"]
        turned = place * np.exp(2j * np.pi * turns)
        drift = (time - column(self.tracks, "time0")[track]) * c["bin"] - c["shaping_delay"]
        z = side * (c["drift_length"] - drift * c["drift_velocity"])
        if self["view"].get_property("value") == "time":
            return [time, side * abs(turned), 0]
        return [turned.real, turned.imag, z]

    def pixel(self, track):
        """Of a cluster near the track's outer end, from the picture's centre."""
        project = """const { clientWidth: w, clientHeight: h } = display.canvas;
            const [x, y] = display.camera.projector(w, h)(arguments[0]);
            return [Math.round(x - w / 2), Math.round(y - h / 2)];"""
        return self.browser.execute_script(project, self.position(track, self.members(track)[-5]))

    def brightness(self, pixel):
        self.browser.execute_async_script(FRAME_DRAWN)
        return self.browser.execute_script(BRIGHTEST, *pixel)

    def click(self, pixel):
        pointer = webdriver.ActionChains(self.browser, duration=0)
        pointer.move_to_element_with_offset(self["scene"], *pixel).click().perform()
        cells = self.browser.execute_script(
            "return [...byId('figures').rows].map((r) => [...r.cells].map((c) => c.textContent))"
        )
        return dict(cells)


def test_a_click_shows_a_tracks_figures(tpcd, browser, results_file, tmp_path):
    page = Page(tpcd, browser, shutil.copy(results_file, tmp_path / MARKUP), tmp_path / "page.html")
    assert page["title"].text == str(tmp_path / MARKUP)
    assert browser.find_elements("id", "x") == []
    for track, view in enumerate(["3d", "xy", "time"]):
        page.choose("view", view)
        pixel = page.pixel(track)
        assert 100 < page.brightness(pixel) < 255
        assert not browser.execute_script(MARKED, *pixel)
        figures = page.click(pixel)
        value = {k: column(page.tracks, k)[track] for k in ("qpt", "tgl", "dedx", "collision")}
        assert int(figures["track"]) == track
        assert int(figures["clusters"]) == len(page.members(track))
        assert float(figures["pT (GeV/c)"]) == pytest.approx(1 / abs(value["qpt"]), abs=1e-3)
        assert float(figures["η"]) == pytest.approx(np.arcsinh(value["tgl"]), abs=1e-3)
        assert float(figures["dE/dx"]) == pytest.approx(value["dedx"], abs=0.1)
        assert figures["collision"].isdigit() == (value["collision"] >= 0)
        assert browser.execute_script(MARKED, *pixel)
        page.browser.execute_script("display.select(null)")


def test_kinks_and_v0s_can_be_shown_alone(tpcd, browser, decays, tmp_path):
    page = Page(tpcd, browser, decays[1], tmp_path / "page.html")
    for kind, roles, figure in [
        ("kink", ("mother", "daughter"), "decays to"),
        ("v0", ("positive", "negative"), "V0 with"),
    ]:
        one, other = (np.frombuffer(page.tracks[f"{kind}_{role}"], "<u4") for role in roles)
        page.choose("decays", kind)
        assert page.shown() == len({*one, *other})
        assert browser.execute_script("return display.markedDecays().length") == len(one)
        browser.execute_script(f"display.select(display.model.tracks[{one[0]}])")
        assert f"{figure} track {other[0]} at r" in page["figures"].text


def test_a_click_leaves_the_picture_as_it_is(tpcd, browser, results_file, tmp_path):
    page = Page(tpcd, browser, results_file, tmp_path / "page.html")
    page["least-pt"].send_keys("0")  # the click will take the focus from it
    pixel = page.pixel(0)
    before = page.brightness(pixel)
    browser.execute_script(COUNT_PICTURES)
    assert page.click(pixel)["track"] == "0"
    assert page.brightness(pixel) == before
    assert browser.execute_script("return pictures") == 0
    page.choose("view", "xy")
    page.brightness(pixel)
    assert browser.execute_script("return pictures") == 1


def test_a_picture_that_grows_in_steps_ends_the_same(tpcd, browser, results_file, tmp_path):
    Page(tpcd, browser, results_file, tmp_path / "event.html")
    picture_in_steps_of = """const { painter, camera, choice, canvas } = display;
        let steps = 1;
        painter.begin(camera, { ...choice, used: true }, null);
        while (!painter.proceed(arguments[0])) steps++;
        return [steps, canvas.toDataURL()];"""
    (one, whole), (many, grown) = (
        browser.execute_script(picture_in_steps_of, vertices) for vertices in (10**9, 997)
    )
    assert one == 1 < many
    assert grown == whole


def test_the_filters_hide_tracks(tpcd, browser, results_file, tmp_path):
    page = Page(tpcd, browser, results_file, tmp_path / "page.html")
    count, pixel = page.tracks["count"], page.pixel(0)
    sectors, times = (
        [column(page.clusters, key)[page.members(i)] for i in range(count)]
        for key in ("sector", "time")
    )
    assert page.shown() == count
    page["show-free"].click()
    for name, text, expected in [
        ("least-pt", "0.5", sum(abs(column(page.tracks, "qpt")) <= 2)),
        ("sectors", "2-4, 20", sum(np.isin(s, [2, 3, 4, 20]).any() for s in sectors)),
        ("to", "200", sum(t.min() <= 200 for t in times)),
    ]:
        page[name].clear()
        page[name].send_keys(text)
        assert 0 < page.shown() == expected < count
        page[name].clear()
    page.choose("collision", "0")
    assert page.shown() == column(page.tracks, "collision_tracks")[0]
    page["greatest-pt"].send_keys("0")
    assert page.brightness(pixel) < 120
    assert page.click(pixel) == {}


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("barrel", "--rate 0 --dndeta 10 --bins 240"),
        ("test-beam", "--system beam --trigger --bins 140"),
    ],
)
def test_other_detectors(tpcd, browser, tmp_path, name, source):
    config, results = ["--config", ROOT / "config" / f"{name}.ini"], tmp_path / "results.tpc"
    digits = tpcd("sim", *config, *source.split(), "-o", "-").stdout
    tpcd("reco", *config, "-", "-o", results, "--backend", "cpu", input=digits)
    page = Page(tpcd, browser, results, tmp_path / "page.html")
    assert page.brightness(page.pixel(0)) > 100
    assert page.click(page.pixel(0))["clusters"] == str(len(page.members(0)))


def test_the_page_of_qa_has_the_figures_and_plots(tpcd, browser, results_file, tmp_path):
    path, results = tmp_path / "qa.html", shutil.copy(results_file, tmp_path / MARKUP)
    truth = tmp_path / "truth.tpc"
    tpcd("sim", *SMALL_COLLISIONS, "--truth", "-o", truth)
    figures = json.loads(tpcd("qa", results, "--truth", truth, "--json", "--html", path).stdout)[
        "figures"
    ]
    browser.get(path.as_uri())
    assert browser.find_element("tag name", "h1").text == str(results)
    assert f"\ntracks {figures['tracks']} " in browser.find_element("class name", "figures").text
    plot = browser.find_element("xpath", "//figure[figcaption='dedx_by_momentum']")
    assert len(plot.find_elements("tag name", "rect")) > 50
    assert browser.execute_script(SPOILT_LABELS) == []
    for plot in browser.find_elements("xpath", "//figure[figcaption='efficiency']"):
        assert float(plot.find_elements("css selector", "text.y")[-1].text) == 100
        dots, bars = (plot.find_elements("class name", name) for name in ("dot", "error"))
        assert len(dots) == len(bars) > 0
        assert all(bar.rect["height"] > 1 for bar in bars)
    assert browser.execute_script(COLOURS, map_of(browser, "gain")) > 50


def map_of(browser, figure):
    return browser.find_element("css selector", f"#map-{figure} canvas")


def test_a_band_of_rows_has_the_figures_of_its_hits(tpcd, browser, tmp_path):
    """So few hits make the whole chamber one band."""
    config, path = ["--config", ROOT / "config" / "test-beam.ini"], tmp_path / "qa.html"
    digits = tpcd("sim", *config, "--system", "beam", "--trigger", "--bins", 140, "-o", "-").stdout
    results = tpcd.reco([digits], *config).stdout
    whole = json.loads(tpcd("qa", "-", "--json", "--html", path, input=results).stdout)["maps"]
    browser.get(path.as_uri())
    for figure in ("gain", "rms_y_mm"):
        pointer = webdriver.ActionChains(browser, duration=0)
        pointer.move_to_element_with_offset(map_of(browser, figure), -110, -17).perform()
        shown = browser.find_element("css selector", f"#map-{figure} p").text.split()[-1]
        assert float(shown) == pytest.approx(whole["sector"]["figures"][figure][0], rel=0.005)


def test_the_live_page_follows_a_node(browser, start_node, all_digits):
    def text(name):
        return browser.execute_script("return byId(arguments[0])?.innerText ?? ''", name)

    node = start_node("--http", 0)
    browser.get("http://{}:{}/".format(*node.http_address()))
    wait_for(lambda: "no frame yet" in text("verdict"))
    node.send(m for m in all_digits if m["frame"] == 0)
    node.wait_for(frames_mapped=1)
    wait_for(lambda: "1 done, 0 incomplete, 0 dropped; 1 sampled" in text("counts"))
    assert "no alarm" in text("verdict")
    wait_for(lambda: "the pads of sector 0" in text("pads"))
    assert browser.execute_script(COLOURS, map_of(browser, "cluster_occupancy")) > 50
    assert "Tracks in a frame" in text("trend-tracks")
    assert "Gain, by sector" in text("trend-sector-gain")
    assert browser.execute_script(SPOILT_LABELS) == []

    # Sector 22 is at the top of side C, which is the right half of the map.
    pointer = webdriver.ActionChains(browser, duration=0)
    pointer.move_to_element_with_offset(map_of(browser, "gain"), 110, -80).click().perform()
    wait_for(lambda: "Gain: the pads of sector 22" in text("pads"))
    assert "sector 22, row " in text("map-gain")

    in_event = "return byId('event').contentDocument.getElementById('counts')?.textContent"
    tracks = node.stats()["tracks"]
    assert (
        wait_for(lambda: browser.execute_script(in_event)) == f"{tracks} of {tracks} tracks shown"
    )

    node.stop()
    wait_for(lambda: "no answer since" in text("verdict"))
    browser.get("about:blank")
    errors = [line for line in browser.get_log("browser") if line["level"] == "SEVERE"]
    assert [line for line in errors if line["source"] != "network"] == []


def test_the_live_page_gives_an_alarms_reason_as_text(browser, start_node, tmp_path):
    config = tmp_path / MARKUP
    config.write_text("")
    node = start_node("--http", 0, "--config", config)
    config.unlink()
    node.process.send_signal(signal.SIGHUP)
    node.wait_for(reload_failures=1)
    browser.get("http://{}:{}/".format(*node.http_address()))
    assert MARKUP in wait_for(lambda: browser.find_element("id", "alarms").text)
    assert "1 alarm" in browser.title
    assert browser.find_elements("id", "x") == []
    browser.get("about:blank")


def test_a_frame_comes_from_a_node(tpcd, spawn, start_node, all_digits, results_file, tmp_path):
    def data(page):
        return re.search(rb'application/json">(.*?)</script>', page, re.DOTALL)[1]

    node, page = start_node(), tmp_path / "page.html"
    viewer = spawn(tpcd.command("view", node.output, "-o", page, "--frame", 1))
    node.wait_for(subscriptions=1)
    node.send(all_digits)
    assert viewer.wait(PATIENCE_S) == 0
    assert data(page.read_bytes()) == data(tpcd("view", results_file, "-o-", "--frame", 1).stdout)
    done = tpcd("view", node.output, "-o", page, "--timeout", 0.05, status=1)
    assert "gave no whole frame in 0.05 s" in done.stderr
    http = node.output.replace("tcp:", "http:")
    assert "give the node's output" in tpcd("view", http, "-o", page, status=2).stderr


def test_the_report_of_calibrate_has_its_sections_and_maps(tpcd, browser, tmp_path):
    digits = tmp_path / MARKUP
    tpcd("sim", "--rate", 0, "--dndeta", 160, "--bins", 520, "--noise", 0.7, "-o", digits)
    tpcd("calibrate", digits, "-o", tmp_path, "--backend", "cpu")
    browser.get((tmp_path / "report.html").as_uri())
    assert browser.find_element("tag name", "h1").text == f"Calibration from {digits}"
    section = browser.find_element("xpath", "//section[h2='Distortions']")
    assert "median distance of tracks from the beam line" in section.text
    canvases = section.find_elements("tag name", "canvas")
    colours = [browser.execute_script(COLOURS, canvas) for canvas in canvases]
    assert len(colours) == 10
    assert min(colours) > 3
    assert max(colours) > 100


def test_a_part_of_a_frame_keeps_whole_tracks(tpcd, results_file):
    clusters, tracks = (m for m in unpack(results_file.read_bytes()) if m["frame"] == 2)
    done = tpcd("view", results_file, "-o", "-", "--frame", 2, "--from-bin", 100, "--to-bin", 200)
    text = done.stdout.decode()
    assert not re.search(r"https?:|\bsrc=|\bhref=", text)
    data = json.loads(re.search(r'application/json">(.*?)</script>', text, re.DOTALL)[1])
    time, members = (
        np.frombuffer(base64.b64decode(data[key] + "=="), kind)
        for key, kind in (("time", "<f4"), ("members", "<u4"))
    )
    lists = np.split(column(tracks, "cluster"), column(tracks, "first_cluster")[1:-1])
    kept = [t for t in (column(clusters, "time")[m] for m in lists) if (abs(t - 150) <= 50).any()]
    assert 0 < len(data["tracks"]) == len(kept) < tracks["count"]
    assert np.array_equal(time[members], np.concatenate(kept))


def test_refusals(tpcd, results_file, tmp_path):
    page = tmp_path / "page.html"
    assert "no such frame" in tpcd("view", results_file, "-o", page, "--frame", 9, status=1).stderr
    assert not page.exists()
    assert "is an input file" in tpcd("view", results_file, "-o", results_file, status=1).stderr
    assert "cannot write" in tpcd("view", results_file, "-o", tmp_path, status=1).stderr
    assert "no output file" in tpcd("view", results_file, status=2).stderr


def test_tracks_on_arcs_are_drawn_where_they_lie(tpcd, browser, tmp_path):
    preset, results = "--set=detector.preset=sphenix", tmp_path / "results.tpc"
    digits = tpcd("sim", preset, "--rate", 0, "--dndeta", 3, "--bins", 290, "-o", "-").stdout
    results.write_bytes(tpcd.reco([digits], preset).stdout)
    page = Page(tpcd, browser, results, tmp_path / "arcs.html")
    drawn = browser.execute_script("return [...display.model.vertices]")
    members = page.members(0)
    expected = [page.position(0, cluster) for cluster in members[::8]]
    assert np.reshape(drawn, (-1, 6))[: len(members) : 8, :3] == pytest.approx(
        np.array(expected), abs=0.01
    )
