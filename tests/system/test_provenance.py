"""Results say what made them: the version, and a checksum of the keys that they depend on."""

import hashlib
import re
import signal
import struct

import numpy as np
import pytest

from harness import ROOT, keys_of
from messages import empty_frame, unpack
from raw_pages import write_wiring

CHOICES = {
    "packing.precision": ["exact", "fine", "coarse"],
    "detector.row_shape": ["straight", "arc"],
}
NO_EFFECT = re.compile(r"(node|record|reload|security)\..*|gas\.omega_tau")
FILES = {
    "calibration.gain": "sector,row,pad,gain\n0,1,2,{}\n",
    "calibration.pads": "sector,row,pad,status\n0,1,{},dead\n",
    "calibration.pedestals": "sector,row,pad,pedestal,noise\n0,1,2,50,{}\n",
    "calibration.alignment": "sector,chamber,dx,dy,dz,turn\n0,1,0.{},0,0,0\n",
    "calibration.field": "x,y,z,bx,by,bz\n"
    + "".join(
        f"{x},{y},{z},0,0,1.0{{0}}\n"
        for x in (-99, 0, 99)
        for y in (-99, 0, 99)
        for z in (-99, 0, 99)
    ),
    "calibration.distortions": "side,r,phi,z,dr,drphi,dz\n"
    + "".join(
        f"{s},{r},0,{z * sign},0.{{0}},0,0\n"
        for s, sign in (("A", 1), ("C", -1))
        for r in (80, 260)
        for z in (0, 250)
    ),
}
OTHER_VALUES = {
    "calibration.distortion_scale_error": 0.01,
    "detector.preset": "alice-run1",
    "detector.sides": "1",
    "detector.first_sector_angle": "0",
    "detector.row_shape": "arc",
    "packing.precision": "coarse",
    "readout.sectors_off": "1",
    "node.part_bytes": "1000000",
    "reload.from": "1:1",
    "record.folder": "records",
    "security.key": "node.key",
    "gas.preset": "p10",
    "security.allowed": "allowed.keys",
}


def options(keys):
    return [f"--set={key}={value}" for key, value in keys.items()]


def checksum(tpcd, keys, *arguments):
    clusters, tracks = unpack(tpcd.reco(empty_frame()[:1], *options(keys), *arguments).stdout)
    assert clusters["conditions"] == tracks["conditions"]
    return tracks["conditions"]["config_checksum"]


def other_value(key, value, folder):
    if key in FILES:
        (folder / key).write_text(FILES[key].format(2))
        return folder / key
    if key == "detector.rows":
        (folder / key).write_text("x,pad_width,pads\n90,0.4,60\n91,0.4,60\n")
        return folder / key
    if key == "readout.wiring":
        write_wiring(folder)
        return folder
    if key in ("detector.regions", "detector.pads"):
        return re.sub(r"\d(?=,)" if key == "detector.regions" else r"\d(?=x)", "1", value, count=1)
    if value in ("true", "false"):
        return value == "false"
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    if key.startswith(("errors.", "fit.electrode", "readout.pedestal", "drift.time")):
        return float(value) + 0.01
    return (int(value) - 1 if int(value) > 1 else 2) if value.isdigit() else float(value) * 0.99


def test_every_key_changes_the_checksum_or_else_no_byte(tpcd, tmp_path):
    defaults = keys_of(tpcd("config").stdout)
    defaults = {k: v for k, v in defaults.items() if not k.startswith("output.")}  # no values
    changed = {key: other_value(key, value, tmp_path) for key, value in defaults.items()}
    idle = {k: v for k, v in changed.items() if NO_EFFECT.fullmatch(k)}
    sums = {checksum(tpcd, {}): "the defaults"}
    for key in changed.keys() - idle.keys():
        assert sums.setdefault(checksum(tpcd, {key: changed[key]}), key) == key
    assert len(sums) > 50

    printed = keys_of(tpcd("config", *options(idle)).stdout)
    assert {key for key in defaults if printed[key] != defaults[key]} == idle.keys()
    digits = tpcd("sim", "--rate", 0, "--dndeta", 3, "--bins", 560, "-o", "-").stdout
    plain = tpcd.reco([digits], "--threads", 1).stdout
    assert unpack(plain)[1]["count"] > 0
    assert tpcd.reco([digits], *options(idle), "--threads", 2).stdout == plain


@pytest.mark.parametrize("key", FILES)
def test_a_file_counts_by_its_content_and_not_its_name(tpcd, tmp_path, key):
    def with_file(name, value):
        (tmp_path / name).write_text(FILES[key].format(value))
        return checksum(tpcd, {key: tmp_path / name})

    assert with_file("a.csv", 2) == with_file("b.csv", 2) != with_file("a.csv", 3)


def test_the_wiring_counts_by_its_content_and_not_its_name(tpcd, tmp_path):
    folders = [tmp_path / name for name in "abc"]
    for folder in folders:
        folder.mkdir()
        write_wiring(folder)
    table = folders[2] / "TABLE-IROC.txt"
    lines = [line.split() for line in table.read_text().splitlines()]
    lines[0][2], lines[1][2] = lines[1][2], lines[0][2]  # two channels swap their pads
    table.write_text("\n".join(map(" ".join, lines)))
    first, renamed, swapped = (checksum(tpcd, {"readout.wiring": folder}) for folder in folders)
    assert first == renamed != swapped


def test_values_count_and_not_how_they_are_written(tpcd):
    plain = {"readout.sectors_off": "1 2 3", "field.bz": "0", "drift.velocity": "2.6"}
    typed = {"readout.sectors_off": "3, 1-2", "field.bz": "-0", "drift.velocity": "2,60 cm/us"}
    assert checksum(tpcd, plain) == checksum(tpcd, typed | {"detector.preset": "alice"})


def test_the_checksum_follows_from_the_values_alone(tpcd):
    """Worked out apart from the program, so it cannot depend on the compiler or the machine."""

    def number(name, value):
        return name.encode() + b"\0" + struct.pack("<d", np.float32(value))

    values = keys_of(tpcd("config").stdout)
    values |= {key: value == "true" for key, value in values.items() if value in ("true", "false")}
    values |= {key: words.index(values[key]) for key, words in CHOICES.items()}
    values["detector.first_sector_angle"] = -1000  # for "auto"
    keys = re.findall(r'X\(\w+, \w+, "([\w.]+)"', (ROOT / "core/model/config.h").read_text())
    data = b"".join(number(key, values[key]) for key in keys)
    conditions = unpack(tpcd.reco(empty_frame()[:1]).stdout)[0]["conditions"]
    types = {
        "row_x": "<f4",
        "row_pitch": "<f4",
        "pad_width": "<f4",
        "pad_length": "<f4",
        "pads": "<u2",
    }
    for row in range(conditions["rows"]):
        data += b"".join(number(k, np.frombuffer(conditions[k], t)[row]) for k, t in types.items())
    data += number("frames.stitch", False) + bytes(len(FILES))
    assert conditions["config_checksum"] == hashlib.sha256(data).hexdigest()
    assert tpcd("--version").stdout.decode().split()[1] == conditions["tpcd_version"]


def test_a_node_states_recos_checksum_after_a_reload_too(tpcd, start_node, tmp_path):
    ini, gains = tmp_path / "node.ini", tmp_path / "gain.csv"
    ini.write_text("calibration.gain = gain.csv")
    gains.write_text(FILES["calibration.gain"].format(2))
    node = start_node("--config", ini)
    subscriber = node.subscribe("tracks")

    def stated(frame):
        node.send(empty_frame(frame))
        return unpack(subscriber.recv_multipart()[1])[0]["conditions"]["config_checksum"]

    first = stated(0)
    assert first == checksum(tpcd, {}, "--config", ini)
    gains.write_text(FILES["calibration.gain"].format(3))
    node.process.send_signal(signal.SIGHUP)
    node.wait_for(reloads=1)
    assert first != stated(1) == checksum(tpcd, {}, "--config", ini)
