"""Seeds: lists of sectors, and frames, at the ends of their ranges."""

import sys
from pathlib import Path

for number, text in enumerate(["3, 7-9 35", "0-35", "12:3400", f"{2**32 - 1}:{2**64 - 1}"]):
    (Path(sys.argv[1]) / f"seed{number}").write_text(text)
