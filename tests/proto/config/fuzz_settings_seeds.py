"""Seeds: the example files and each section of the defaults, without their comments."""

import re
import subprocess
import sys
from pathlib import Path

folder, tpcd = Path(sys.argv[1]), sys.argv[2]
examples = sorted((Path(__file__).parents[3] / "config").glob("*.ini"))
sections = subprocess.check_output([tpcd, "config"], text=True).split("\n\n")
for number, text in enumerate([*(path.read_text() for path in examples), *sections]):
    (folder / f"seed{number}").write_text(re.sub(r"(?m)^#.*\n", "", text))

TYPED = (
    "[field]\r\nbz =\u00a0\u22122,5 kG\n[detector]\nregions = \u201c2 90 1 1\u201d\npads = 8,\n 9\n"
)
for encoding in ["utf-8-sig", "utf-16"]:
    (folder / f"typed-{encoding}").write_bytes(TYPED.encode(encoding))
