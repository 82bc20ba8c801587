"""What CMake makes of a machine whose CUDA toolkit does not suit its compiler."""

import json
import os
import subprocess

import pytest

from harness import ROOT

REFUSING = 'echo "unsupported GNU version" >&2; exit 1'
NOT_LINKING = 'for last; do :; done; echo "int elsewhere;" | cc -x c -c - -o "$last"'


def fake_toolkit(folder, compiling):
    """Its nvcc tells its version, and runs the shell's words `compiling` for anything else."""
    for name in ["bin/nvcc", "include/cuda_runtime.h", "lib64/libcudart.so"]:
        (folder / name).parent.mkdir(parents=True)
        (folder / name).touch()
    (folder / "lib64/libcudart_static.a").write_text("!<arch>\n")
    nvcc = folder / "bin/nvcc"
    nvcc.write_text(
        '#!/bin/sh\ncase "$*" in\n'
        '*--version*) echo "Cuda compilation tools, release 12.0, V12.0.140" ;;\n'
        f"*.cu*) {compiling} ;;\nesac\n"
    )
    nvcc.chmod(0o755)


@pytest.mark.parametrize(
    ("compiling", "cause"),
    [(REFUSING, "unsupported GNU version"), (NOT_LINKING, "undefined reference to `launch'")],
    ids=["refusing", "not linking"],
)
def test_an_nvcc_that_cannot_work_gives_a_warning_and_a_cpu_build(tmp_path, compiling, cause):
    toolkit, build = tmp_path / "cuda", tmp_path / "build"
    fake_toolkit(toolkit, compiling)
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", build, "-DTPCD_TESTS=OFF", f"-DCUDAToolkit_ROOT={toolkit}"],
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C"},
    )
    assert done.returncode == 0, done.stderr
    warning = " ".join(done.stderr.split())
    assert "nvcc 12.0.140 cannot work with this compiler" in warning
    assert cause in warning
    assert "CUDA back end: not built" in done.stdout
    commands = json.loads((build / "compile_commands.json").read_text())
    assert any(command["file"].endswith("gpu/absent.c") for command in commands)
