"""SIGHUP."""

import os
import re
import signal

import pytest

from harness import ANY_PORT, Node, keys_of, receive_bytes, wait_for
from messages import pack, renumbered, split, unpack

GAINS = "sector,row,pad,gain\n0,5,5,{}\n"


@pytest.fixture
def ini(tmp_path):
    path = tmp_path / "node.ini"
    path.write_text("")
    return path


def reload(node, ini, text, **counts):
    ini.write_text(text)
    node.process.send_signal(signal.SIGHUP)
    return node.wait_for(**counts)


def test_a_reload_changes_all_values_between_frames(tpcd, start_node, ini, frame, expected):
    node = start_node("--config", ini)
    subscriber = node.subscribe()
    node.send(frame)
    assert receive_bytes(subscriber, 2) == split(expected)[:2]
    text = "[field]\nbz=-2\n[drift]\nvelocity=2.5\n[readout]\nsectors_off=4\n"
    checksums = {node.stats()["gain_checksum"]}
    for number, gain in [(1, 1.5), (2, 0.5)]:
        ini.with_name("gain.csv").write_text(GAINS.format(gain))
        stats = reload(node, ini, f"{text}[calibration]\ngain=gain.csv\n", reloads=number)
        node.send(renumbered(frame, number))
        results = tpcd.reco(renumbered(frame, number), "--config", ini).stdout
        assert pack(receive_bytes(subscriber, 2)) == results
        assert stats["gain_checksum"] == unpack(results)[0]["conditions"]["calibration"]["gain"]
        assert (stats["bz"], stats["drift_velocity"], stats["sectors_off"]) == (-2, 2.5, "4")
        checksums.add(stats["gain_checksum"])
    assert len(checksums) == 3


def test_a_reload_takes_new_pedestals(tpcd, start_node, ini, frame):
    node = start_node("--config", ini)
    subscriber = node.subscribe()
    pads = "".join(f"{sector},0,{pad},4,1\n" for sector in range(36) for pad in range(66))
    ini.with_name("pedestals.csv").write_text(f"sector,row,pad,pedestal,noise\n{pads}")
    stats = reload(node, ini, "[calibration]\npedestals=pedestals.csv\n", reloads=1)
    node.send(frame)
    results = tpcd.reco(frame, "--config", ini).stdout
    assert pack(receive_bytes(subscriber, 2)) == results
    clusters = unpack(results)[0]
    assert stats["pedestals_checksum"] == clusters["conditions"]["calibration"]["pedestals"]
    assert clusters["qtot"] != unpack(tpcd.reco(frame).stdout)[0]["qtot"]


def test_nodes_change_together_at_a_named_frame(tpcd, start_node, ini, frame):
    small = [m if m["sector"] == 0 else {**m, "data": b""} for m in frame]
    for node in [start_node("--config", ini) for _ in range(2)]:
        subscriber = node.subscribe("tracks")
        for count, (bz, start) in enumerate([(2, "1:5"), (3, "2:1")], 1):
            text = f"[field]\nbz={bz}\n[reload]\nfrom={start}\n"
            assert reload(node, ini, text, reloads=count)["reload_pending"]
        for run, number in [(1, 4), (1, 5), (1, 3), (2, 0), (2, 1)]:
            node.send({**m, "run": run, "frame": number} for m in small)
        fields = [m["conditions"]["bz"] for m in unpack(pack(receive_bytes(subscriber, 5)))]
        assert fields == pytest.approx([-5.00668, 2, -5.00668, 2, 3])
        assert not node.stats()["reload_pending"]


def test_a_bad_file_leaves_the_old_values_in_force(start_node, ini, frame, expected):
    node = start_node("--config", ini)
    subscriber = node.subscribe()
    faults = {
        "[drift]\nvelocty=2": "node.ini:4: unknown key",
        "[calibration]\ngain=absent.csv": "absent.csv",
        "[detector]\nsides=1": "need a restart",
        "[reload]\nfrom=soon": "not RUN:FRAME",
        "[readout]\nsectors_off=99": "readout.sectors_off",
    }
    for count, (text, cause) in enumerate(faults.items(), 1):
        stats = reload(node, ini, f"[field]\nbz=1\n{text}\n", reload_failures=count)
        assert cause in stats["reload_error"] == stats["alarms"]["reload_failed"]
    node.send(frame)
    assert receive_bytes(subscriber, 2) == split(expected)[:2]
    stats = reload(node, ini, "", reloads=1)
    assert (stats["reload_error"], stats["alarms"]) == ("", {})


@pytest.fixture
def start_plain_node(tpcd, spawn, sockets, ini):
    """Starts a node that has all its keys from the file, with no --set to hide them."""

    def start():
        ports = [f"--{name}={ANY_PORT}" for name in ["input", "output", "stats"]]
        log = ini.with_name("node.log")
        with log.open("w") as file:
            command = tpcd.command("serve", *ports, "--backend=cpu", "--config", ini)
            return Node(spawn(command, stderr=file), log, sockets)

    return start


def other_values(printed):
    """For each key that `tpcd config` prints, a valid value that is not its default."""
    other = {
        "detector.preset": "alice-run1",
        "detector.regions": "152 85 1 0.4",
        "detector.pads": "60x152",
        "detector.row_shape": "arc",
        "detector.first_sector_angle": "0",
        "gas.preset": "ar-co2",
        "packing.precision": "coarse",
        "output.messages": "packed",
        "readout.sectors_off": "3",
        "reload.from": "0:0",
    }
    ranges = iter(re.findall(r"\((\S+) to ([\d.e+]+)[^\n]*\)\n\w+ = [-\d]", printed.decode()))
    for key, value in keys_of(printed).items():
        if key in other:
            continue
        if value in ("true", "false"):
            other[key] = value == "false"
        elif value == '""':
            other[key] = "absent"
        else:
            other[key] = next(end for end in next(ranges) if float(end) != float(value))
    return other


def test_every_key_is_reloaded_or_named_as_needing_a_restart(tpcd, start_plain_node, ini):
    node = start_plain_node()
    values, refused = other_values(tpcd("config").stdout), set()
    for count, (key, value) in enumerate(values.items(), 1):
        reload(node, ini, f"{key} = {value}")

        def ended(count=count):
            stats = node.stats()
            return stats["reloads"] + stats["reload_failures"] == count and stats

        error = wait_for(ended)["reload_error"]
        assert not error or key in error
        if "need a restart" in error:
            refused.add(key)
    shape = {f"detector.{name}" for name in ["preset", "pads", "sides", "sectors_per_side"]}
    running = ("node.", "record.", "security.", "frames.")
    assert refused == shape | {"output.messages"} | {
        key for key in values if key.startswith(running)
    }


def test_a_reload_that_needs_a_restart_claims_nothing(start_node, ini):
    node = start_node("--config", ini)
    text = "field.bz = 2\nframes.stitch = true\nrecord.folder = recorded"
    stats = reload(node, ini, text, reload_failures=1)
    cause = "these changes need a restart: frames.stitch, record.folder"
    assert stats["alarms"] == {"reload_failed": cause}
    assert (stats["reloads"], stats["bz"]) == (0, pytest.approx(-5.00668))
    assert cause in node.log()
    assert "reloaded: the new" not in node.log()


def test_a_pipe_is_not_read_again(start_node):
    reading, writing = os.pipe()
    os.write(writing, b"field.bz = 2")
    os.close(writing)
    node = start_node("--config", f"/proc/{os.getpid()}/fd/{reading}")
    node.process.send_signal(signal.SIGHUP)
    stats = node.wait_for(reload_failures=1)
    os.close(reading)
    assert (stats["bz"], "came from a pipe" in stats["reload_error"]) == (2, True)


def test_changed_key_files_need_a_restart(tpcd, start_plain_node, ini, tmp_path):
    for name in ["node", "first", "second"]:
        tpcd("keygen", tmp_path / name)
    first, second = ((tmp_path / f"{name}.pub").read_text() for name in ["first", "second"])
    (tmp_path / "allowed.pub").write_text(first + second)
    ini.write_text("[security]\nkey = node.key\nallowed = allowed.pub")
    node = start_plain_node()
    for name, text, outcome in [
        ("allowed.pub", second + first, "reloaded: the new values hold"),
        ("allowed.pub", first, "allowed.pub has other keys, which need a restart"),
        ("node.key", (tmp_path / "first.key").read_text(), "node.key has another key"),
    ]:
        (tmp_path / name).write_text(text)
        node.process.send_signal(signal.SIGHUP)
        wait_for(lambda outcome=outcome: outcome in node.log())
