"""The command line, configuration, the choice of back end, and installation."""

import re
import subprocess

import pytest

from harness import ROOT, keys_of, manual
from messages import column, empty_frame, unpack

FLAG = r"--[a-z-]+"
COMMANDS = sorted(path.stem for path in (ROOT / "daemon" / "commands").glob("*.c"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_the_manual_has_every_flag(tpcd, command):
    assert f"  {command} " in tpcd("--help").stdout.decode()
    text = tpcd(command, "--help").stdout.decode()
    assert f"Example:\n  tpcd {command} " in text
    assert set(re.findall(FLAG, text)) <= set(re.findall(FLAG, manual()))


def test_version(tpcd):
    assert re.match(r"tpcd \d+\.\d+\.\d+ \(message format 1", tpcd("--version").stdout.decode())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage: tpcd COMMAND"),
        ("recon", "the nearest is reco"),
        ("reco", "no input file"),
        ("reco in.tpc", "no output file"),
        ("reco in.tpc -o", "-o needs a value"),
        ("view in.tpc more.tpc -o -", 'unexpected argument "more.tpc"'),
        ("reco - in.tpc - -o -", "only one file can be the standard input"),
        ("reco in.tpc -o - --treads 2", "the nearest is --threads"),
        ("reco in.tpc -o - -z", "unknown option -z"),
        ("reco in.tpc -o - --threads 0", "from 1 to 1024"),
        ("reco in.tpc -o - --threads -1", "from 1 to 1024"),
        ("reco in.tpc -o - --threads 2x", 'not "2x"'),
        ("reco in.tpc -o - --backend gpu", "auto|cpu|cuda"),
        ("reco in.tpc -o - --set field.b=1", "the nearest is field.bz"),
        ("reco in.tpc -o - --quiet=yes", "--quiet takes no value"),
        ("sim -o - --frames 99999999999999999999", "from 0 to 18446744073709551615"),
        ("reco - -o - --config -", "cannot both"),
        ("sim -o - --rate nan", "--rate takes a number"),
        ("sim -o - --gain 1e9", "gain"),
        ("sim -o - --to ipc://unused", "not both"),
        ("replay - --loop 2 --to ipc://unused", "--loop needs a regular file"),
        ("tail in.tpc -o - --format csv", "both need the standard output"),
    ],
)
def test_wrong_usage_is_named_and_exits_with_2(tpcd, line, cause):
    done = tpcd(*line.split(), status=2)
    assert cause in done.stderr
    assert done.stdout == b""


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("--system pp --momentum 1", "no effect without --system beam"),
        ("--system beam --v0s", "no effect without --system pp or pbpb"),
        ("--system beam --archiver ipc://unused", "no effect with --output"),
        ("--system beam --trigger", "the drift ends at bin 117, after the frame"),
        ("--system beam --trigger --bins 117 --momentum 1", None),
    ],
)
def test_the_simulator_warns_of_options_that_cannot_do_what_they_say(tpcd, line, warning):
    chamber = ["--config", ROOT / "config" / "test-beam.ini", "--rate", 0, "--bins", 116]
    log = tpcd("sim", "-q", *chamber, *line.split(), "-o", "-").stderr
    assert warning in log if warning else log == ""


@pytest.mark.parametrize("preset", ["alice", "alice-run1"])
def test_the_printed_configuration_gives_the_same_results(tpcd, tmp_path, frame, preset):
    overrides = ["--set", "drift.velocity=2.6123457", "--set", f"detector.preset={preset}"]
    path = tmp_path / "printed.ini"
    path.write_bytes(tpcd("config", *overrides).stdout)
    assert keys_of(path.read_bytes())["drift.velocity"] == "2.6123457"
    assert tpcd("config", "--config", path).stdout == path.read_bytes()
    assert tpcd.reco(frame, "--config", path).stdout == tpcd.reco(frame, *overrides).stdout


@pytest.mark.parametrize("preset", ["detector.preset=star", "gas.preset=p10"])
def test_a_preset_that_a_printed_configuration_hides_gets_a_warning(tpcd, preset):
    again = ["config", "--config", "-", "--set", preset]
    log = tpcd(*again, input=tpcd("config").stdout).stderr
    assert f"warning: {preset.replace('=', ' is ')}, but" in log
    assert tpcd(*again, input=tpcd("config", "--set", preset).stdout).stderr == ""


def test_overrides_follow_the_file_and_reach_the_conditions(tpcd, tmp_path):
    path = tmp_path / "node.ini"
    path.write_text("[field]\nbz = 2\n[drift]\nvelocity = 2.5\n")
    done = tpcd.reco(empty_frame(), "--set", "field.bz=-0.5", "--config", path)
    conditions = unpack(done.stdout)[1]["conditions"]
    assert (conditions["bz"], conditions["drift_velocity"]) == (-0.5, 2.5)


def test_a_bad_file_is_named_with_its_line_and_the_nearest_key(tpcd, tmp_path):
    path = tmp_path / "node.ini"
    path.write_text("# gas\n[drift]\n\nvelocty = 2.5\n")
    log = tpcd("config", "--config", path, status=2).stderr
    assert f'{path}:4: unknown key "drift.velocty"; the nearest is drift.velocity' in log


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.ini")), ids=lambda p: p.name)
def test_the_examples_load_with_their_values(tpcd, path):
    done = tpcd("config", "--config", path)
    assert keys_of(path.read_bytes()).items() <= keys_of(done.stdout).items()
    assert done.stderr == ""


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_configuration_may_be_utf16(tpcd, encoding):
    done = tpcd("config", "--config", "-", input="\ufeff[field]\r\nbz=\u22122".encode(encoding))
    assert keys_of(done.stdout)["field.bz"] == "-2"


def test_only_what_upstream_inih_has_is_used(tpcd):
    symbols = subprocess.run(["nm", "--dynamic", tpcd.path], capture_output=True, text=True).stdout
    assert "malloc" in symbols
    assert set(re.findall(r"\bini_\w+", symbols)) <= {"ini_parse_stream"}  # none with compat/ini


def test_the_example_chamber_finds_straight_tracks(tpcd):
    chamber = ["--config", ROOT / "config" / "test-chamber.ini"]
    simulated = tpcd("sim", *chamber, "--rate", 0, "--dndeta", 200, "-o", "-").stdout
    tracks = unpack(tpcd.reco([simulated], *chamber).stdout)[1]
    assert tracks["count"] > 5
    assert not column(tracks, "qpt").any()


def test_the_manual_has_every_key_with_its_default(tpcd):
    listed = dict(re.findall(r"^\| `(\w+\.\w+)` \| (.*?) \|", manual(), re.MULTILINE))
    defaults = keys_of(tpcd("config").stdout)
    assert listed == {**defaults, "detector.regions": "see below", "detector.pads": "see below"}


def test_one_page_has_every_key_with_its_range(tpcd):
    page = (ROOT / "docs" / "configuration.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+\.\w+)` \| .*? \|(.*?)\|", page, re.MULTILINE))
    printed = tpcd("config").stdout
    assert listed.keys() == keys_of(printed).keys()
    comments = re.findall(r"^# (.*)\n\w+ =", printed.decode(), re.MULTILINE)
    number = r"(-?\d[\d.e+-]*)"
    for key, comment in zip(keys_of(printed), comments, strict=True):
        stated = [
            re.search(rf"[(|] ?{number} to {number}", t) for t in (f"|{listed[key]}", comment)
        ]
        ours, programs = ([float(x) for x in found.groups()] if found else [] for found in stated)
        assert ours == programs, key


def test_without_a_gpu_auto_uses_the_cpu_and_cuda_fails(tpcd, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = tpcd.reco(empty_frame(), "--backend", "auto", "--quiet")
    assert re.fullmatch(r"tpcd: using the CPU: .+\n", done.stderr)
    assert done.stdout == tpcd.reco(empty_frame()).stdout
    assert "--backend cuda: " in tpcd.reco(empty_frame(), "--backend", "cuda", status=1).stderr
    assert b"absent  cuda: " in tpcd("selftest", "--backend", "cuda", status=1).stdout


def test_selftest_reports_on_every_back_end(tpcd):
    lines = tpcd("selftest", "--short").stdout.decode().splitlines()
    assert [line.split()[1] for line in lines] == ["cpu:", "cpu:", "cpu:", "cuda:"]
    assert lines[0].startswith("ok ")
    assert {line.split()[0] for line in lines} <= {"ok", "absent"}


def test_installing_gives_a_program_that_runs_and_no_test_device(tpcd, tmp_path):
    subprocess.run(["cmake", "--install", tpcd.path.parent, "--prefix", tmp_path], check=True)
    assert [path.name for path in (tmp_path / "bin").iterdir()] == ["tpcd"]
    assert "ExecStart=tpcd serve" in (tmp_path / "lib/systemd/system/tpcd.service").read_text()
    example = tmp_path / "share/tpcd/config/node.ini"
    command = [tmp_path / "bin/tpcd", "config", "--config", example]
    assert b"[detector]" in subprocess.check_output(command, cwd=tmp_path)
