"""The installed package, in a virtual environment outside the checkout.

The install from a git URL, with every dependency fetched anew, runs with TPCD_TEST_GIT_INSTALL=1.
"""

import os
import re
import shutil
import sys
import sysconfig
import zipfile

import numpy as np
import pytest

import examples
from support import BUILD, ROOT, run

CLEAN = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "TPCD_LIBRARY")}
# ccache has the build's objects only under that compiler's name, and pip would take Python's.
(COMPILER,) = re.findall(
    r"^CMAKE_C_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M
)
QUICKLY = [
    f"--config-settings=cmake.define.{d}" for d in ("TPCD_CUDA=OFF", f"CMAKE_C_COMPILER={COMPILER}")
]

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


def run_the_analysis(python, folder):
    """All of docs/analysis.md, with no program but the environment's, and the system's shell."""
    path = f"{python.parent}:{os.defpath}"
    assert shutil.which("tpcd", path=path) == str(python.with_name("tpcd"))
    run(
        python,
        examples.__file__,
        ROOT / "docs" / "analysis.md",
        cwd=folder,
        env=CLEAN | {"PATH": path},
    )
    pt, measured, _, corrected, error, true = np.loadtxt(folder / "spectrum.txt").T
    assert pt[0] == 0.15
    assert (((corrected - true) / error) ** 2).mean() < 2
    assert (((measured - true) / error) ** 2).mean() > 4


def test_from_a_wheel(python, digits_file, results_file, tmp_path):
    keep = f"--config-settings=build-dir={BUILD / 'wheel'}"
    pip(
        "wheel",
        "--no-build-isolation",
        "--no-deps",
        keep,
        *QUICKLY,
        "--wheel-dir",
        tmp_path,
        ROOT,
    )
    (wheel,) = tmp_path.glob("tpcd-*-py3-none-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith((".py", "/"))}
    assert {name.split(".data/")[-1] for name in names if "dist-info" not in name} == {
        "scripts/tpcd",
        "tpcd/libtpcd.so",
        "tpcd/py.typed",
    }

    # The dependencies are borrowed from the tests' environment, which has no tpcd.
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip("--python", python, "install", "--no-index", f"{wheel}[hepmc,parquet,root]")
    run(python, "-c", USE, digits_file, results_file, cwd=tmp_path, env=CLEAN)
    run_the_analysis(python, tmp_path)


@pytest.mark.skipif("TPCD_TEST_GIT_INSTALL" not in os.environ, reason="slow; see the file's top")
def test_from_a_git_url(python, digits_file, results_file, tmp_path):
    pip(
        "--python",
        python,
        "install",
        "--no-compile",
        *QUICKLY,
        f"tpcd[hepmc,parquet,root] @ git+file://localhost{ROOT}",
    )
    run(python, "-c", USE, digits_file, results_file, cwd=tmp_path, env=CLEAN)
    run_the_analysis(python, tmp_path)


def test_the_program_is_left_out_where_one_of_its_libraries_is_absent(tmp_path):
    picky = tmp_path / "pkg-config"
    picky.write_text('#!/bin/sh\ncase "$*" in *libzmq*) exit 1 ;; esac\nexec pkg-config "$@"\n')
    picky.chmod(0o755)
    configure = [
        "cmake",
        "-S",
        ROOT,
        "-B",
        tmp_path,
        "-DTPCD_CUDA=OFF",
        f"-DPKG_CONFIG_EXECUTABLE={picky}",
    ]
    assert "for lack of: libzmq" in run(*configure, "-DTPCD_PROGRAM=AUTO").stderr
    assert [(tmp_path / folder).exists() for folder in ("lib", "daemon")] == [True, False]
    assert "lacks: libzmq" in run(*configure, "-DTPCD_PROGRAM=ON", status=1).stderr
