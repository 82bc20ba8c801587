"""Keeps each frame until the archiver has its result, by the rules of docs/delivery.md."""

import time
import warnings
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import zmq

from . import _wire
from ._core import NUMBERS
from ._errors import DeliveryError
from ._link import STEP_MS, Link

MAX_FRAMES = NUMBERS["RECEIPT_VERDICTS"]  # as many as a receipt has verdicts
MAX_TIMEOUTS = 4  # of one frame; each is twice as long as the last
ARCHIVER_SILENCE_S = 3  # it speaks every second
MIB = 2**20


class Verdict(IntEnum):
    WHOLE = 0
    INCOMPLETE = 1
    DROPPED = 2
    AGAIN = 3


@dataclass(eq=False)
class Kept:
    id: tuple[int, int]  # the run and the frame
    messages: list[bytes]
    link: Link | None = None
    breaks: int = 0  # of the link, when the frame was dealt
    sent: int = 0
    waited_s: float = 0
    timeouts: int = 0

    @property
    def size(self) -> int:
        return sum(map(len, self.messages))

    def deal_again(self) -> None:
        self.link, self.sent, self.waited_s = None, 0, 0


@dataclass(frozen=True)
class Rules:
    deal: int
    keep_mib: float
    in_flight: int
    patience_s: float


class Keeper:
    def __init__(self, links: list[Link], receipts: Any, rules: Rules) -> None:
        """`receipts` is a SUB socket on which one has arrived."""
        self._links, self._receipts, self._rules = links, receipts, rules
        self._frames: list[Kept] = []  # oldest first
        self._outcomes: Counter[int] = Counter()
        self._archiver, self._sequence = None, 0
        self._archived: dict[tuple[int, int], int] = {}
        self._last_receipt = self._last_turn = time.monotonic()
        self._read_receipts()

    def _settle(self, frame: Kept, verdict: int) -> None:
        for later in self._frames[self._frames.index(frame) + 1 :]:
            if later.link is frame.link:  # it was only waiting its turn
                later.waited_s = 0
        if verdict == Verdict.AGAIN:
            frame.deal_again()
        elif verdict < Verdict.AGAIN:
            self._outcomes[verdict] += 1
            self._frames.remove(frame)

    def _read_receipts(self) -> None:
        while self._receipts.poll(0):
            receipt = _wire.decode(memoryview(self._receipts.recv_multipart()[-1]))[0]
            if receipt["archiver"] != self._archiver:
                self._archiver, self._sequence = receipt["archiver"], 0
                for frame in self._frames:  # results on their way to the old one are lost
                    frame.deal_again()
            runs = np.frombuffer(receipt["runs"], "<u4").tolist()
            numbers = np.frombuffer(receipt["frames"], "<u8").tolist()
            verdicts = list(zip(zip(runs, numbers, strict=True), receipt["verdicts"], strict=True))
            self._archived = {
                name: verdict for name, verdict in verdicts if verdict < Verdict.AGAIN
            }
            known = self._sequence - (receipt["sequence"] - len(verdicts))
            for name, verdict in verdicts[max(known, 0) :]:
                if kept := next((f for f in self._frames if f.id == name), None):
                    self._settle(kept, verdict)
            self._sequence, self._last_receipt = receipt["sequence"], time.monotonic()

    def _recall(self) -> None:
        now = time.monotonic()
        step, self._last_turn = min(now - self._last_turn, 1), now
        for link in self._links:
            link.serve()
        for frame in list(self._frames):
            if frame.link and (frame.breaks != frame.link.breaks or not frame.link.answers()):
                frame.deal_again()
            if frame.sent == len(frame.messages) and now - self._last_receipt < ARCHIVER_SILENCE_S:
                frame.waited_s += step
            if frame.waited_s <= self._rules.patience_s * 2**frame.timeouts:
                continue
            # The share of a sender that is late, or has started again, makes no new result.
            if earlier := [kept for kept in self._frames if kept.id in self._archived]:
                for kept in earlier:
                    whole = self._archived[kept.id] == Verdict.WHOLE
                    self._settle(kept, Verdict.WHOLE if whole else Verdict.DROPPED)
                return
            frame.timeouts += 1
            if frame.timeouts == MAX_TIMEOUTS:
                self._settle(frame, Verdict.DROPPED)
            else:
                frame.deal_again()

    def _choose(self, number: int) -> Link | None:
        lap, home = divmod(number // self._rules.deal, len(self._links))
        if self._links[home].answers():
            return self._links[home]
        up = [link for link in self._links if link.answers()]
        return up[lap % len(up)] if up else None

    def _turn(self) -> set[Link]:
        """Sends each node its oldest frames. Returns the nodes that have to make room first."""
        self._read_receipts()
        self._recall()
        older: Counter[Link] = Counter()
        full: set[Link] = set()
        for frame in self._frames:
            if not (link := frame.link or self._choose(frame.id[1])):
                break
            older[link] += 1
            if older[link] > self._rules.in_flight or link in full:
                continue
            if frame.sent == 0:
                frame.breaks = link.breaks
            while frame.sent < len(frame.messages) and link.offer(frame.messages[frame.sent]):
                frame.link, frame.sent = link, frame.sent + 1
            if frame.sent < len(frame.messages):
                full.add(link)
        return full

    def _await_news(self, full: set[Link]) -> None:
        poller = zmq.Poller()
        poller.register(self._receipts, zmq.POLLIN)
        for link in full:
            poller.register(link.socket, zmq.POLLOUT)
        poller.poll(STEP_MS)

    def add(self, frame: Kept) -> None:
        """Returns once the frame is kept, and all that may go out has gone."""
        room = self._rules.keep_mib * MIB - frame.size
        if room < 0:
            raise DeliveryError(
                f"run {frame.id[0]} frame {frame.id[1]} does not fit the"
                f" {self._rules.keep_mib:g} MiB of keep"
            )
        most = min(len(self._links) * self._rules.in_flight * self._rules.deal, MAX_FRAMES)
        while True:
            full = self._turn()
            if (
                all(kept.id != frame.id for kept in self._frames)
                and len(self._frames) < most
                and sum(f.size for f in self._frames) <= room
            ):
                break
            self._await_news(full)
        self._frames.append(frame)
        while full := self._turn():
            self._await_news(full)

    def finish(self) -> None:
        while (full := self._turn()) or self._frames:
            self._await_news(full)
        if incomplete := self._outcomes[Verdict.INCOMPLETE]:
            warnings.warn(f"{incomplete} frames were archived with sectors missing", stacklevel=2)
        # If no frame is whole, sectors are off or dead, and no sender is to blame.
        lost = self._outcomes[Verdict.DROPPED] + incomplete * (self._outcomes[Verdict.WHOLE] > 0)
        if lost:
            raise DeliveryError(f"the archiver has no whole result for {lost} frames")
