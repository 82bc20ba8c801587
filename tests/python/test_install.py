"""The installed package, in a virtual environment outside the checkout.

The install from a git URL, with every dependency fetched anew, runs with TPCD_TEST_GIT_INSTALL=1.
"""

import os
import sys
import sysconfig
import zipfile

import pytest

from support import BUILD, ROOT, run

CLEAN = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "TPCD_LIBRARY")}

USE = """
import importlib.metadata, sys
import numpy as np, pyarrow.parquet as pq, tpcd, uproot

assert tpcd.__file__.startswith(sys.prefix) and f"{sys.prefix}/" in tpcd._binding.library()._name
frame = tpcd.reconstruct(next(tpcd.read(sys.argv[1])))
assert frame.tracks.cov.tobytes() == next(tpcd.read(sys.argv[2])).tracks.cov.tobytes()
assert tpcd.__version__ == importlib.metadata.version("tpcd") == frame.conditions.tpcd_version
tpcd.export(frame, "a.parquet")
tpcd.export(frame, "a.root")
parquet, root = pq.read_table("a.parquet"), uproot.open("a.root")["tracks"].arrays(library="np")
for name, values in tpcd.columns(frame).items():
    assert len(values) > 20
    np.testing.assert_array_equal(parquet[name].to_pylist(), values)
    np.testing.assert_array_equal(root[name], values)
"""


def pip(*arguments):
    run(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, env=CLEAN)


@pytest.fixture
def python(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    return tmp_path / "env" / "bin" / "python"


def test_from_a_wheel(python, digits_file, results_file, tmp_path):
    keep = f"--config-settings=build-dir={BUILD / 'wheel'}"
    pip("wheel", "--no-build-isolation", "--no-deps", keep, "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("tpcd-*-py3-none-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith((".py", "/"))}
    assert {name for name in names if "dist-info" not in name} == {
        "tpcd/libtpcd.so",
        "tpcd/py.typed",
    }

    # The dependencies are borrowed from the tests' environment, which has no tpcd.
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip("--python", python, "install", "--no-index", f"{wheel}[parquet,root]")
    run(python, "-c", USE, digits_file, results_file, cwd=tmp_path, env=CLEAN)


@pytest.mark.skipif("TPCD_TEST_GIT_INSTALL" not in os.environ, reason="slow; see the file's top")
def test_from_a_git_url(python, digits_file, results_file, tmp_path):
    pip("--python", python, "install", "--no-compile", f"git+{ROOT.as_uri()}", "pyarrow", "uproot")
    run(python, "-c", USE, digits_file, results_file, cwd=tmp_path, env=CLEAN)
