"""SIGHUP."""

import signal

import pytest

from harness import receive_bytes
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
