"""Turns a central Pb-Pb collision in the display, in headless Chromium, and times its pictures."""

import shutil

import numpy as np
from rig import conclude, open_rig
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = "headless no-sandbox disable-dev-shm-usage enable-unsafe-swiftshader window-size=1100,900"
OFFLINE = "disable-background-networking disable-component-update"
# Turns the view for some seconds, then rests. Returns the times at which pictures were sent.
TURN = """
    const [seconds, done] = arguments, times = { moving: [], resting: [] }, { pace } = display;
    const end = performance.now() + 1000 * seconds, note = pace.note.bind(pace);
    pace.note = (kind, full) => {
        times[kind].push(performance.now());
        note(kind, full);
    };
    (function step() {
        if (performance.now() < end) {
            display.camera.yaw += 0.01;
            display.move();
            times.resting = [];
            times.vertices = pace.vertices.moving;
        } else if (!display.moving && !display.pending) {
            return done(times);
        }
        requestAnimationFrame(step);
    })();"""

with open_rig() as rig:
    digits, results, page = (rig.folder / name for name in ["d.tpc", "r.tpc", "event.html"])
    rig.tpcd("sim", "--rate", 0, "--dndeta", 1950, "--bins", 520, "-o", digits)
    rig.tpcd("reco", digits, "-o", results)
    rig.tpcd("view", results, "-o", page)
    options = webdriver.ChromeOptions()
    for flag in f"{FLAGS} {OFFLINE}".split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.set_script_timeout(300)
        driver.get(page.as_uri())
        clusters = driver.execute_script("return display.model.clusterCount")
        times = driver.execute_async_script(TURN, 6)

    moving, resting = np.diff(times["moving"]), np.diff(times["resting"] or [0, 0])
    rate = 1e3 / np.mean(moving[len(moving) // 4 :])
    print(f"{clusters} clusters; the whole picture takes {resting.sum() / 1e3:.1f} s")
    conclude(
        {
            f"{rate:.0f} pictures a second while it turns, of {times['vertices']} vertices": (
                rate >= 20
            ),
            f"at rest a step takes at most {resting.max(initial=0):.0f} ms": all(resting < 200),
        }
    )
