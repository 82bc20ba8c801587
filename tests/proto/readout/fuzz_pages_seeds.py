"""Seeds: small pages of each format, and a block of format 4 that is cut in several places."""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "system"))
from messages import digits, pack, unpack
from raw_pages import dense_block, dense_page, split_pages, used_part, write_wiring

folder, tpcd = Path(sys.argv[1]), sys.argv[2]
cells = [(time, row, pad, 99) for time in (3, 9, 500) for row in (0, 2, 150) for pad in (4, 5, 40)]
with tempfile.TemporaryDirectory() as wiring:
    write_wiring(Path(wiring))
    for number in "1234":
        command = [tpcd, "pages", "-", "-o", "-", "-q", "--format", number]
        keys = ["detector.sides=1", "detector.sectors_per_side=1", f"readout.wiring={wiring}"]
        made = subprocess.check_output(
            [*command, *(word for key in keys for word in ("--set", key))],
            input=pack([digits(0, cells=cells, bins=600)]),
        )
        for part in (0, 18):
            pages = split_pages(unpack(made)[part]["data"])
            (folder / f"seed{number}-{part}").write_bytes(b"".join(map(used_part, pages)))

block = dense_block(8, {0: dict.fromkeys(range(0, 80, 8), 7), 3: {1: 9, 70: 4095}})
for cut in (16, 32):
    first = dense_page(0, block[:cut], samples=12, blocks=1, flags=4)
    second = dense_page(1, block[cut:], start=64 + len(block) - cut, flags=1)
    (folder / f"cut{cut}").write_bytes(used_part(first) + used_part(second))
