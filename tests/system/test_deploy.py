"""The package: its program, units, man page and completion. Nothing is installed on the host."""

import gzip
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness import ROOT, Program

COMMANDS = sorted(path.stem for path in (ROOT / "daemon" / "commands").glob("*.c"))


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def usr(tpcd, tmp_path_factory):
    """The package's /usr."""
    folder = tmp_path_factory.mktemp("package")
    quick = ["-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF"]
    run("cpack", "--config", tpcd.path.parent / "CPackConfig.cmake", "-B", folder, *quick)
    run("dpkg-deb", "--extract", *folder.glob("tpcd_*.deb"), folder / "root")
    return folder / "root" / "usr"


def test_the_packaged_program_does_the_main_job(usr, frame, expected):
    results = Program(usr / "bin" / "tpcd").reco(frame).stdout
    assert expected.startswith(results)
    assert results
    assert all((usr / "share/tpcd" / name).exists() for name in ["alerts.yml", "slurm/reprocess"])


@pytest.mark.parametrize("unit", ["tpcd.service", "tpcd@.service"])
def test_systemd_accepts_the_unit(usr, tmp_path, unit):
    text = (usr / "lib/systemd/system" / unit).read_text()
    path = tmp_path / unit.replace("@", "@3")
    path.write_text(text.replace("ExecStart=tpcd", f"ExecStart={usr}/bin/tpcd"))
    drop_ins = tmp_path / f"{path.name}.d"
    drop_ins.mkdir()
    shutil.copy(usr / "share/tpcd/record.conf", drop_ins)
    assert path.name not in run("systemd-analyze", "verify", "--man=no", path)
    assert {"Type=notify", "WatchdogSec=60", "DynamicUser=yes"} <= set(text.splitlines())


@pytest.mark.parametrize("unit", ["tpcd.service", "tpcd@.service"])
def test_the_unit_provides_for_a_gpu_and_for_alices_senders(usr, unit):
    text = (usr / "lib/systemd/system" / unit).read_text()
    assert re.search(r"^ExecStartPre=-\+modprobe .*nvidia-uvm$", text, re.MULTILINE)
    cache = re.search(r"^CacheDirectory=(.+)", text, re.MULTILINE)[1]
    assert f"Environment=CUDA_CACHE_PATH=%C/{cache}" in text.splitlines()
    assert int(re.search(r"^LimitNOFILE=(\d+)", text, re.MULTILINE)[1]) > 2 * 720


def test_each_gpus_node_has_its_own_ports(usr):
    text = (usr / "lib/systemd/system/tpcd@.service").read_text()
    assert "CUDA_VISIBLE_DEVICES=%i" in text
    assert re.findall(r"56%i(\d)", text) == list("0123")


def test_the_man_page_has_every_flag_of_every_command(tpcd, usr):
    page = gzip.decompress((usr / "share/man/man1/tpcd.1.gz").read_bytes()).decode()
    sections = dict(re.findall(r'\.SH "TPCD (\w+)"(.*?)\n\.fi', page.replace("\\", ""), re.DOTALL))
    for command in COMMANDS:
        flags = re.findall(r"--[a-z-]+", tpcd(command, "--help").stdout.decode())
        assert re.findall(r"--[a-z-]+", sections[command.upper()]) == flags


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", COMMANDS),
        ("serve --l", ["--lanes", "--log-format"]),
        ("reco --backend c", ["cpu", "cuda"]),
        ("serve --set node.sh", ["node.shed="]),
        ("reco --output ", []),
    ],
)
def test_completion(usr, line, words):
    typed = [str(usr / "bin/tpcd"), *line.split(" ")]
    script = f"""
        source {shlex.quote(str(usr))}/share/bash-completion/completions/tpcd
        COMP_WORDS=({shlex.join(typed)}) COMP_CWORD={len(typed) - 1}
        _tpcd {shlex.join([typed[0], typed[-1], typed[-2]])}
        echo "${{COMPREPLY[@]}}"
    """
    assert sorted(run("bash", "-c", script).split()) == words


def test_reprocess_refuses_a_folder_as_its_output_before_any_job(digits_file, tmp_path):
    command = [ROOT / "deploy/slurm/reprocess", "2", digits_file, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "is a folder" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("output", "role"),
    [
        ("run.ini", "the configuration"),
        ("pads.csv", "the file of"),
        ("link.tpc", "the input file"),
        ("old.tpc", ""),
    ],
)
def test_reprocess_spares_what_reco_reads(tpcd, digits_file, tmp_path, output, role):
    files = {
        "run.ini": "calibration.pads = pads.csv\n",
        "pads.csv": "sector,row,pad,status\n3,10,35,dead\n",
        "old.tpc": "an older result",
        "sbatch": "#!/bin/sh\necho 7\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "sbatch").chmod(0o755)
    (tmp_path / "link.tpc").hardlink_to(digits_file)
    env = {**os.environ, "TPCD": str(tpcd.path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    flags = ["--config=run.ini", "--backend=cuda"]  # the submitting host need not have a GPU
    command = [ROOT / "deploy/slurm/reprocess", "2", digits_file, output, *flags]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env)
    assert (done.returncode, done.stdout) == ((2, "") if role else (0, "7\n"))
    assert not role or f"{output} is {role}" in done.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files
    if not role:
        (tmp_path / f"{output}.shares").rmdir()
        (tmp_path / "pads.csv").unlink()  # as if only the jobs' hosts had it
        assert subprocess.run(command, capture_output=True, cwd=tmp_path, env=env).stdout == b"7\n"
