"""CURVE: who gets in and out of a node that has keys."""

import json
import re
import stat
import subprocess

import pytest
import zmq

from harness import ANY_PORT, PATIENCE_S, ROOT, wait_for
from messages import SECTORS, empty_frame, pack

STORED = ROOT / "tests" / "data" / "curve-v1"


def key_in(path, kind):
    return re.search(rf"^{kind} (\S+)", path.read_text(), re.MULTILINE)[1].encode()


@pytest.fixture
def keys(tpcd, tmp_path, monkeypatch):
    """The node's, a stranger's, and a list that allows two others."""
    monkeypatch.chdir(tmp_path)
    for name in ["node", "friend", "stranger"]:
        tpcd("keygen", name)
    allowed = (tmp_path / "friend.pub").read_text() + STORED.with_suffix(".pub").read_text()
    (tmp_path / "allowed.pub").write_text("\ufeff# the readout\n\n" + allowed, newline="\r\n")
    return tmp_path


@pytest.fixture
def urls(tpcd, spawn, keys):
    ports = [f"--{name}={ANY_PORT}" for name in ["input", "output", "stats"]]
    security = ["--set=security.key=node.key", "--set=security.allowed=allowed.pub"]
    with (keys / "log").open("w") as log:
        node = spawn(tpcd.command("serve", *ports, *security, "--backend=cpu"), stderr=log)
    ready = r"input (\S+) output (\S+) stats (\S+) on"
    yield wait_for(lambda: re.search(ready, (keys / "log").read_text())).groups()
    node.terminate()
    assert node.wait(PATIENCE_S) == 0


def test_keygen_keeps_a_secret_and_replaces_nothing(tpcd, keys):
    secret = keys / "node.key"
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    before = key_in(secret, "secret")
    assert zmq.curve_public(before) == key_in(keys / "node.pub", "public")
    assert "File exists" in tpcd("keygen", "node", status=1).stderr
    assert key_in(secret, "secret") == before


def test_only_allowed_clients_get_anything_in_or_out(tpcd, spawn, sockets, keys, urls, monkeypatch):
    into, out_of, stats_url = urls
    friend = ["--key", "friend.key", "--server-key", "node.pub"]

    def stats():
        return json.loads(tpcd("stats", stats_url, "--json", "--timeout", 100, *friend).stdout)

    stranger = {
        "curve_serverkey": key_in(keys / "node.pub", "public"),
        "curve_publickey": key_in(keys / "stranger.key", "public"),
        "curve_secretkey": key_in(keys / "stranger.key", "secret"),
    }
    listeners = []
    for options in [{}, stranger]:
        options = {**options, "reconnect_ivl": 10**7}
        sockets(zmq.PUSH, into, **options).send(pack(empty_frame(9)[:1]))
        listeners += [sockets(zmq.SUB, out_of, **options), sockets(zmq.REQ, stats_url, **options)]
        listeners[-2].subscribe("")
        listeners[-1].send(b"stats")
    wait_for(lambda: stats()["sender_disconnects"] >= 2 and stats()["clients_refused"] >= 3)

    tail = spawn(tpcd.command("tail", out_of, "--frames", 1, *friend), stdout=subprocess.PIPE)
    wait_for(lambda: stats()["subscriptions"] == 4)
    tpcd("replay", "-", "--to", into, *friend, input=pack(empty_frame()))
    assert tail.stdout.read().startswith(b"run 1 frame 0: ")
    assert stats()["messages_received"] == SECTORS
    assert not any(listener.poll(0) for listener in listeners)
    assert "its key is not in security.allowed" in (keys / "log").read_text()

    monkeypatch.setenv("TPCD_KEY", str(STORED.with_suffix(".key")))
    monkeypatch.setenv("TPCD_SERVER_KEY", "node.pub")
    tpcd("sim", "--system", "pp", "--bins", 20, "--run", 2, "--to", into)
    wait_for(lambda: stats()["frames_done"] == 2)
    assert re.search(rb"frames done +2\n", tpcd("top", stats_url, "--timeout", 100).stdout)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--key friend.key", "needs both"),
        ("--key friend.pub --server-key node.pub", "friend.pub has no secret key"),
        ("--key friend.key --server-key node.key", "node.key:3: a secret key, where only public"),
        ("--key absent --server-key node.pub", "cannot open absent"),
    ],
)
@pytest.mark.usefixtures("keys")
def test_a_wrong_key_file_is_named(tpcd, flags, cause):
    assert cause in tpcd("stats", "ipc://unused", *flags.split(), status=1).stderr


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\r"), ("utf-16", "\r\n")])
def test_a_list_of_keys_may_be_saved_as_an_ini_file_may(tpcd, keys, encoding, newline):
    listed = (keys / "node.pub").read_text() + "#" + (keys / "friend.pub").read_text()
    (keys / "nodes.pub").write_text(2 * listed, encoding, newline=newline)
    flags = ["--key", "friend.key", "--server-key", "nodes.pub"]
    assert "nodes.pub has 2 keys" in tpcd("top", *3 * ["ipc://unused"], *flags, status=1).stderr


@pytest.mark.parametrize(
    ("before", "warns"),
    [
        ("{} the readout", True),
        ("{} ", True),
        ("{}\n# the readout", True),
        ("{}\n#", False),
        ("{}\n\ufeff", False),
        ("{}\n\ufeff# ", False),
        ("{}\n# withdrawn: ", False),
        ("{} public relations\n", False),
    ],
)
def test_a_key_that_is_appended_to_a_remark_gets_a_warning(tpcd, keys, before, warns):
    first, second = ((keys / name).read_text() for name in ["node.pub", "friend.pub"])
    (keys / "nodes.pub").write_text(first + before.format(first.strip()) + second)
    flags = ["--key", "friend.key", "--server-key", "nodes.pub"]
    log = tpcd("top", *4 * ["ipc://unused"], *flags, status=1).stderr
    assert "and there are more nodes" in log
    assert len(re.findall(r"nodes.pub:[23]: a key in the remark is not used", log)) == warns


def test_a_node_warns_of_such_a_key_and_starts(start_node, keys):
    first, second = ((keys / name).read_text() for name in ["friend.pub", "stranger.pub"])
    (keys / "allowed.pub").write_text(f"{first.strip()} the readout{second}")
    node = start_node("--set=security.key=node.key", "--set=security.allowed=allowed.pub")
    assert "allowed.pub:1: a key in the remark is not used" in node.log()
