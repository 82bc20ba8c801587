"""Holds the presets and the chamber of wide rows to their simulations, with and without packing.

With --errors it also lets `tpcd calibrate` measure their clusters' errors, from those that
their geometry gives by default. That is how core/model/presets.c got its own.
Names choose some of the detectors.
"""

import json
import sys

from rig import conclude, open_rig

from harness import ROOT, keys_of

COLLISIONS = ["--rate", 20e3, "--dndeta", 30, "--bins", 4000, "--frames", 4]
BEAM = ["--system", "beam", "--trigger", "--momentum", 0.5, "--bins", 200, "--frames", 300]
DETECTORS = {
    **{
        name: ([f"--set=detector.preset={name}"], COLLISIONS) for name in ["star", "sphenix", "mpd"]
    },
    "wide-chamber": (["--config", ROOT / "config" / "wide-chamber.ini"], BEAM),
}
ERRORS = ["errors.counting_y", "errors.counting_z", "errors.angle"]
RANGES = {
    "efficiency": (97, 100),
    **{f"pull_{name}": (0.8, 1.2) for name in ["y", "z", "snp", "tgl", "qpt"]},
    "dedx_mip": (47.5, 52.5),
    "collision_efficiency": (90, 100),
}

with open_rig() as rig:
    digits, results, packed = (rig.folder / name for name in ["d.tpc", "r.tpc", "p.tpc"])
    checks = {}

    def figures(source, detector):
        rig.tpcd("reco", *detector, source, "-o", results)
        return json.loads(rig.tpcd("qa", results, "--truth", digits, "--json").stdout)["figures"]

    for name in [name for name in DETECTORS if name in sys.argv] or DETECTORS:
        detector, run = DETECTORS[name]
        rig.tpcd("sim", *detector, *run, "--truth", "-o", digits)
        found = figures(digits, detector)
        for figure, (least, greatest) in RANGES.items():
            if run is COLLISIONS or figure != "collision_efficiency":
                checks[f"{name}: {figure} is {found[figure]:.4g}"] = (
                    least <= found[figure] <= greatest
                )

        rig.tpcd("reco", *detector, "--set=output.messages=packed", digits, "-o", packed)
        again = figures(packed, detector)["efficiency"]
        checks[f"{name}: from packed clusters, efficiency is {again:.4g}"] = again >= 97

        if "--errors" in sys.argv:
            keys = keys_of(rig.tpcd("config", *detector).stdout)
            start = [
                f"--set={k}={v}" for k, v in keys.items() if k not in [*ERRORS, "detector.preset"]
            ]
            rig.tpcd("calibrate", *start, digits, "-o", rig.folder / name)
            measured = keys_of((rig.folder / name / "calibration.ini").read_bytes())
            print(name, {key: measured[key] for key in ERRORS})
    conclude(checks)
