"""Kills, freezes and restarts senders, subscribers and nodes, while messages are lost, repeated and
reordered. The counts must add up in every reply, and every whole frame that reached a subscriber
or a recording must have the bytes that `reco` gives. Then failover.py checks that senders which
keep their frames lose none."""

import argparse
import collections
import random
import signal
import time
from subprocess import DEVNULL

import msgpack
from failover import check_failover
from rig import conclude, open_rig

from harness import PATIENCE_S, wait_for
from messages import SECTORS, pack, renumbered, split, unpack

SAMPLES, FRAMES_IN_A_FILE = 3, 12

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=120)
parser.add_argument("--seed", type=int, default=1)
flags = parser.parse_args()
dice = random.Random(flags.seed)


def mangled(messages):
    kept = [m for m in messages for _ in range(dice.choices([0, 1, 2], [1, 200, 4])[0])]
    order = sorted(range(len(kept)), key=lambda i: i + dice.expovariate(1 / 15))
    return [kept[i] for i in order]


class Farm:
    def __init__(self, rig):
        self.rig, self.first_frame, self.files = rig, 0, 0
        sim = ["sim", "--rate", 0, "--dndeta", 15, "--noise", 0.6, "--bins", 560, "-o", "-"]
        self.samples = unpack(rig.tpcd(*sim, "--frames", SAMPLES).stdout)
        self.nodes = [self.start_node(k) for k in range(2)]
        self.tails = [self.start_tail() for _ in range(2)]
        self.senders = [self.start_sender(half) for half in range(2)]

    def frame(self, number):
        return renumbered(self.samples[number % SAMPLES * SECTORS :][:SECTORS], number)

    def new_path(self, kind):
        self.files += 1
        return self.rig.folder / f"{kind}-{self.files}.tpc"

    def start_node(self, k, **options):
        keys = ["node.frame_timeout=1", "node.senders=2", "record.input=false"]
        keys.append(f"record.folder={self.rig.folder}/node{k}")
        return self.rig.start_node("--threads", 1, *(f"--set={key}" for key in keys), **options)

    def start_tail(self):
        command = ["tail", *(n.output for n in self.nodes), "-o", self.new_path("results")]
        return self.rig.spawn(self.rig.tpcd.command(*command), stdout=DEVNULL, stderr=DEVNULL)

    def start_sender(self, half):
        """It reads out half the sectors. Restarted, it sends its frames again from the first."""
        numbers = range(self.first_frame, self.first_frame + FRAMES_IN_A_FILE)
        path = self.new_path("digits")
        path.write_bytes(pack(mangled(m for n in numbers for m in self.frame(n)[half::2])))
        command = ["replay", path, "--fps", 10, *(f"--to={node.input}" for node in self.nodes)]
        return self.rig.spawn(self.rig.tpcd.command(*command), stderr=DEVNULL)

    def keep_sending(self):
        if all(sender.poll() is not None for sender in self.senders):
            self.first_frame += FRAMES_IN_A_FILE
            self.senders = [self.start_sender(half) for half in range(2)]

    def strike(self, blow, k):
        node = self.nodes[k]
        if blow == "sender killed":
            self.senders[k].kill()
            self.senders[k] = self.start_sender(k)
        elif blow == "subscriber killed":
            self.tails[k].kill()
            self.tails[k] = self.start_tail()
        elif blow == "node frozen":
            node.process.send_signal(signal.SIGSTOP)
            time.sleep(dice.uniform(0.1, 3))
            node.process.send_signal(signal.SIGCONT)
        else:
            node.process.send_signal(signal.SIGKILL if blow == "node killed" else signal.SIGTERM)
            status = node.process.wait(PATIENCE_S)
            assert status in (-signal.SIGKILL, "the stop lost data" in node.log()), node.log()
            self.nodes[k] = self.start_node(k, urls=(node.input, node.output, node.stats_url))


def whole_messages(path):
    """A file of a process that was killed may end inside one."""
    data = path.read_bytes()
    unpacker = msgpack.Unpacker(max_buffer_size=len(data) + 1)
    unpacker.feed(data)
    start = 0
    for message in unpacker:
        yield message, data[start : (start := unpacker.tell())]


def at_rest(node):
    stats = node.stats()
    return stats["messages_held"] == 0 and stats["frames_published"] == stats["frames_seen"]


with open_rig() as rig:
    farm, blows, replies = Farm(rig), collections.Counter(), 0
    kinds = ["sender killed", "subscriber killed", "node frozen", "node killed", "node stopped"]
    end = time.monotonic() + flags.seconds
    while time.monotonic() < end:
        farm.keep_sending()
        replies += len([node.stats() for node in farm.nodes])  # which checks the sums
        if dice.random() < 0.04:
            blows[blow := dice.choice(kinds)] += 1
            farm.strike(blow, dice.randrange(2))
        time.sleep(0.1)
    for sender in farm.senders:
        sender.kill()
    for node in farm.nodes:
        wait_for(lambda node=node: at_rest(node))
        node.stop()

    results = [pair for path in rig.folder.rglob("results-*.tpc") for pair in whole_messages(path)]
    whole = [(m, data) for m, data in results if m.get("missing") == []]
    numbers = sorted({m["frame"] for m, _ in whole})
    reference = split(rig.tpcd.reco(m for n in numbers for m in farm.frame(n)).stdout)
    expected = {(m["frame"], m["type"]): d for d in reference for m in unpack(d)}
    wrong = sum(expected[m["frame"], m["type"]] != data for m, data in whole)
    print(dict(blows))
    conclude(
        {
            f"the counts added up in {replies} replies, and at rest all was published": replies > 0,
            f"{len(whole)} messages of {len(numbers)} whole frames, {wrong} unlike reco's": (
                whole and not wrong
            ),
            f"{len(results) - len(whole)} messages of incomplete frames": len(results) > len(whole),
            **check_failover(rig, dice),
        }
    )
