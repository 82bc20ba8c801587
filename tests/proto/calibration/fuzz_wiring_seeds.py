"""Seeds: a few lines from several parts of the made-up wiring tables."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "system"))
from raw_pages import wiring_lines

lines = [line for _, line in wiring_lines()]
for first in range(0, len(lines), 1500):
    (Path(sys.argv[1]) / f"seed{first}").write_text("".join(lines[first : first + 6]))
