"""Seeds: the stored key files."""

import shutil
import sys
from pathlib import Path

for path in (Path(__file__).parents[2] / "data").glob("curve-v1.*"):
    shutil.copy(path, sys.argv[1])
