"""Holds the columns of a program's results to the hashes in hashes.txt, or renews them.

A column that has no line in the file passes, so that adding one disturbs nothing.
"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "system"))

from messages import DIGIT, of_type, pack, unpack  # noqa: E402
from raw_pages import write_wiring  # noqa: E402

DATA = TESTS / "data"
DIGITS = DATA / "digits-v1.tpc"
PINNED = Path(__file__).with_name("hashes.txt")
HEADING = "# input frame message column bytes sha256[:16]; see docs/development.md\n"
STITCHED_BINS = 280  # half of the stored frame

Place = tuple[str, ...]  # input, frame, message type, column


def cut_into_frames(data: bytes, bins: int) -> bytes:
    """The digits of one frame, as successive shorter frames."""
    sectors = of_type(unpack(data), "digits")
    messages = []
    for frame in range(sectors[0]["bins"] // bins):
        for sector in sectors:
            digits = np.frombuffer(sector["data"], DIGIT)
            own = digits[digits["time"] // bins == frame]
            own["time"] %= bins
            messages.append({**sector, "frame": frame, "bins": bins, "data": own.tobytes()})
    return pack(messages)


def inputs(program: list[str], wiring: Path) -> dict[str, Callable[[], bytes]]:
    """For each input's name, a function that gives its results."""

    def tpcd(*arguments: object, given: bytes = b"") -> bytes:
        command = [*program, *map(str, arguments), "-o", "-"]
        done = subprocess.run(command, input=given, capture_output=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)}: status {done.returncode}\n{done.stderr.decode()}")
        return done.stdout

    def reco(source: Path | bytes, *keys: str) -> bytes:
        options = ["--backend=cpu", *(f"--set={key}" for key in keys)]
        if isinstance(source, Path):
            return tpcd("reco", source, *options)
        return tpcd("reco", "-", *options, given=source)

    wired = f"readout.wiring={wiring}"
    one_sector = ["detector.sides=1", "detector.sectors_per_side=1"]
    calibration = [f"calibration.{p.stem}={p}" for p in (DATA / "calibration-v1").iterdir()]
    return {
        "selftest": lambda: tpcd("selftest"),
        "digits": lambda: reco(DIGITS),
        "calibrated": lambda: reco(DIGITS, *calibration),
        "stitched": lambda: reco(
            cut_into_frames(DIGITS.read_bytes(), STITCHED_BINS), "frames.stitch=true"
        ),
        "pages": lambda: reco(tpcd("pages", DATA / "pages-v1.raw", "--orbits=2"), wired),
        "time-frames": lambda: reco(DATA / "frames-v1.tf", wired, *one_sector),
    }


def hashes_of(name: str, results: bytes) -> dict[Place, str]:
    """A column is a binary value at the top of a message, which leaves `conditions` out."""
    columns: dict[Place, bytes] = defaultdict(bytes)
    for message in unpack(results):
        for key in sorted(message):
            if isinstance(message[key], bytes):
                columns[name, str(message["frame"]), message["type"], key] += message[key]
    return {
        place: f"{len(values)} {hashlib.sha256(values).hexdigest()[:16]}"
        for place, values in columns.items()
    }


def read_pinned() -> dict[Place, str]:
    rows = [line.split() for line in PINNED.read_text().splitlines() if not line.startswith("#")]
    return {tuple(row[:4]): " ".join(row[4:]) for row in rows}


def compare(found: dict[Place, str], names: list[str]) -> int:
    """Prints the columns that differ, and returns the exit status."""
    pinned = {place: value for place, value in read_pinned().items() if place[0] in names}
    if unpinned := set(names) - {place[0] for place in pinned}:
        sys.exit(f"{PINNED.name} has no line for {', '.join(sorted(unpinned))}")
    differing = [place for place, value in pinned.items() if found.get(place) != value]
    for place in differing:
        print(f"{' '.join(place)}: pinned {pinned[place]}, found {found.get(place, 'none')}")
    print(
        f"{len(pinned) - len(differing)} columns equal, {len(differing)} different, "
        f"{len(found.keys() - pinned.keys())} not pinned"
    )
    if differing:
        print("If that is meant, build the target renew-hashes, and say why in the commit.")
    return 1 if differing else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--renew", action="store_true", help=f"write {PINNED.name} anew")
    mode.add_argument("--only", action="append", metavar="INPUT", help="check this input alone")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="tpcd, after any emulator")
    options = parser.parse_args()
    if not options.program:
        parser.error("name the program")

    found: dict[Place, str] = {}
    with tempfile.TemporaryDirectory() as wiring:
        write_wiring(Path(wiring))
        results = inputs(options.program, Path(wiring))
        names = options.only or list(results)
        if not results.keys() >= set(names):
            parser.error(f"the inputs are {', '.join(results)}")
        for name in names:
            found |= hashes_of(name, results[name]())
    if not options.renew:
        return compare(found, names)
    PINNED.write_text(HEADING + "".join(f"{' '.join(p)} {value}\n" for p, value in found.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
