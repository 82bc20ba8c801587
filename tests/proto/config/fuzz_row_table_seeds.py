"""Seeds: the regions and pads of the example files, and a table."""

import re
import subprocess
import sys
from pathlib import Path

for path in sorted((Path(__file__).parents[3] / "config").glob("*.ini")):
    keys = subprocess.check_output([sys.argv[2], "config", "--config", path], text=True)
    regions, pads = re.findall(r"(?m)^(?:regions|pads) = (\d.*)", keys)
    (Path(sys.argv[1]) / path.stem).write_text(f"{regions}\n{pads}")
(Path(sys.argv[1]) / "table").write_text(
    "row,x (mm),pad_length,pad_width,pads\n1,900,1,0.4,60\n2,920,1,0.4,62\n"
)
