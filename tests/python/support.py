"""Where things are. Importing this makes `tpcd` the checkout's package, on the build's library."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TPCD_BUILD_DIR", ROOT / "build")).resolve()
PATIENCE_S = 600  # only a test that has failed waits this long

sys.path.insert(0, str(ROOT / "python"))
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ["TPCD_LIBRARY"] = str(BUILD / "libtpcd.so")
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin


def run(*command, status=0, **options):
    """Runs to the end and checks the exit status. `stdout` is bytes, and `stderr` text."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, timeout=PATIENCE_S, **options)
    done.stderr = done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stdout.decode(errors="replace")[-4000:] + done.stderr
    return done


def program(*arguments, **options):
    return run(BUILD / "tpcd", *arguments, **options)


def assert_equal_tables(ours, theirs):
    assert list(ours.keys()) == list(theirs.keys())
    for name in ours:
        assert ours[name].dtype == theirs[name].dtype, name
        assert ours[name].tobytes() == theirs[name].tobytes(), name


def assert_equal_results(ours, theirs):
    for key in ("run", "number", "bins", "missing", "time0", "conditions"):
        assert getattr(ours, key) == getattr(theirs, key), key
    for table in ("clusters", "tracks", "collisions"):
        assert_equal_tables(getattr(ours, table), getattr(theirs, table))
