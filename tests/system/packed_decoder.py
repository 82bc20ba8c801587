"""A decoder of `packed`, written from docs/packed-format.md and in its words. It is slow."""

import struct
from bisect import bisect_right
from functools import cache
from itertools import accumulate
from types import SimpleNamespace

import numpy as np

from messages import CLUSTER_COLUMNS

f32 = np.float32
FIELDS = {
    "link": (16, 96),
    "qtot": (128, 64),
    "flags": (32, 288),
    "sigma_pad": (32, 160),
    "sigma_time": (32, 160),
    "qmax": (128, 64),
    "pad": (64, 176),
    "time": (64, 256),
}
EDGE, SINGLE, BORROWED = 4, 8, 16
ZERO, HALF, QUARTER, EIGHTH, ONE, TWO, THREE, FOUR = map(f32, [0, 0.5, 0.25, 0.125, 1, 2, 3, 4])
CELL = f32(256)


def xxh32(data, seed=0):
    primes = [2654435761, 2246822519, 3266489917, 668265263, 374761393]

    def mix(value, turn, prime):
        value %= 2**32
        return (value << turn | value >> 32 - turn) * primes[prime] % 2**32

    words = struct.unpack_from(f"<{len(data) // 4}I", data)
    striped = len(words) // 4 * 4
    lanes = [seed + primes[0] + primes[1], seed + primes[1], seed, seed - primes[0]]
    for i in range(striped):
        lanes[i % 4] = mix(lanes[i % 4] + words[i] * primes[1], 13, 0)
    turned = (v << turn | v >> 32 - turn for v, turn in zip(lanes, [1, 7, 12, 18], strict=True))
    h = (sum(turned) if striped else seed + primes[4]) + len(data)
    for word in words[striped:]:
        h = mix(h + word * primes[2], 17, 3)
    for byte in data[4 * len(words) :]:
        h = mix(h + byte * primes[4], 11, 0)
    h %= 2**32
    h = (h ^ h >> 15) * primes[1] % 2**32
    h = (h ^ h >> 13) * primes[2] % 2**32
    return h ^ h >> 16


def greater(a, b):
    return a if a > b else b


def lesser(a, b):
    return a if a < b else b


def clamp(v, low, high):
    return lesser(greater(v, low), high)


def bits(v):
    return int.from_bytes(struct.pack("<f", v), "little")


def rank(v, least, octaves, n):
    return min((bits(greater(v, least)) - bits(least)) // int(octaves * 2**23), n - 1)


def level(column, i):
    word = (column.least + (i - 1) * column.step) if i else 0
    return f32(struct.unpack("<f", word.to_bytes(4, "little"))[0])


@cache
def table_of(stored):
    """The symbols' starts and frequencies."""
    n = len(stored)
    weights = [(8 + b % 8) * 2 ** (b // 8) if b else 0 for b in stored]
    total = sum(weights)
    frequency = [1 + w * (16384 - n) // total if total else 16384 // n for w in weights]
    frequency[stored.index(max(stored))] += 16384 - sum(frequency)
    return [0, *accumulate(frequency)], frequency


def read_model(data):
    at = 0

    def take(types, names):
        nonlocal at
        values = struct.unpack_from("<" + types, data, at)
        at += 4 * len(types)
        values = [f32(v) if isinstance(v, float) else v for v in values]
        return SimpleNamespace(**dict(zip(names.split(), values, strict=True)))

    m = take("IIIff", "rows step_bits keeps_order cm_per_bin grain")
    levelled = ["qtot", "qmax", "sigma_pad", "sigma_time"]
    m.levels = {name: take("IIf", "least step unit") for name in levelled}
    m.noise = [take("f" * 5, "counting wide split floor angle") for _ in range(2)]
    prior = "slope slope_walk jitter curvature dip dip_walk time_jitter curvature_walk"
    m.kinds = [take("f" * 8, prior) for _ in range(4)]
    m.row = [take("ffff", "x pitch pad_width pads") for _ in range(m.rows)]
    m.stored = {}
    for field, (symbols, contexts) in FIELDS.items():
        for context in range(contexts):
            n = data[at]
            listed = bytes(data[at + 1]) + data[at + 2 : at + 2 + n] if n else b""
            m.stored[field, context] = listed.ljust(symbols, b"\0")
            at += 2 + n if n else 1
    assert at == len(data)
    return m


class Block:
    def __init__(self, model, data, seen):
        self.m, self.seen = model, seen
        h, self.state = struct.unpack_from("<II", data)
        self.raw_bits, self.raw_left = int.from_bytes(data[8 : 2 * h], "little"), 16 * h - 64
        self.code = np.frombuffer(data[2 * h :], "<u2")[::-1].tolist()
        self.kind = self.head_row = self.head_time = 0
        self.age = self.head_gap = self.log_charge = self.splits = ZERO
        self.last = SimpleNamespace(link=0, row=0, time=0, flags=0, x=ZERO)
        names = "at slope curvature pp ps pc ss sc cc surprise width"
        self.Y, self.Z = (SimpleNamespace(**dict.fromkeys(names.split(), ZERO)) for _ in "YZ")

    def raw(self, n):
        value = self.raw_bits % 2**n
        self.raw_bits >>= n
        self.raw_left -= n
        return value

    def symbol(self, field, context):
        start, frequency = table_of(self.m.stored[field, int(context)])
        slot = self.state % 16384
        s = bisect_right(start, slot) - 1
        self.state = frequency[s] * (self.state // 16384) + slot - start[s]
        if self.state < 65536:
            self.state = self.state * 65536 + self.code.pop()
        self.seen.add((field, s))
        return s

    def the_row(self):
        last = self.last
        before = 0 if last.link >= 8 else min(last.link, 2) + 1
        place = 2 if last.row == self.m.rows - 1 else bool(last.flags & EDGE)
        link = self.symbol("link", ((self.kind * 4 + before) * 3 + place) * 2 + (self.age > 3))
        c = SimpleNamespace(link=link, head=link >= 8)
        if link in (7, 9, 11, 13, 15):
            c.row = self.raw(8)
        else:
            c.row = self.head_row if c.head else last.row + link
        if c.head:
            self.kind, self.age = (link - 8) // 2, ZERO
        c.on_track = not c.head and self.kind > 0
        c.settled = bool(c.on_track and self.age > 2)
        vars(c).update(vars(self.m.row[c.row]))
        return c

    def the_prediction(self, c):
        y, z, k = self.Y, self.Z, self.m.kinds[self.kind]
        if self.age < 2 or (not c.on_track and c.link != self.last.link):
            y.slope = y.curvature = y.ps = y.pc = y.sc = z.slope = z.ps = ZERO
            y.ss, y.cc, z.ss = k.slope, k.curvature, k.dip
        d, g, path = ONE, ZERO, ONE
        if c.on_track:
            d = c.x - self.last.x
            s = lesser(ONE + y.slope * y.slope, f32(16))
            g = clamp(y.slope * y.curvature * d / s, -EIGHTH, EIGHTH)
            path = abs(d) * (s * s)
        h = HALF * d * d
        y.at = y.at + d * y.slope + h * y.curvature
        y.slope = y.slope + d * y.curvature
        y.curvature = y.curvature + THREE * g * y.curvature
        ps, pc, sc = y.ps + d * y.ss + h * y.sc, y.pc + d * y.sc + h * y.cc, y.sc + d * y.cc
        y.pp = y.pp + d * y.ps + h * y.pc + d * ps + h * pc
        y.ss = y.ss + d * y.sc + d * sc + path * k.slope_walk
        y.cc = y.cc + path * k.curvature_walk
        y.ps, y.pc, y.sc = ps + d * pc, pc, sc
        z.slope = z.slope + g * z.slope
        z.at = z.at + d * z.slope
        ps = z.ps + d * z.ss
        z.pp = z.pp + d * z.ps + d * ps
        z.ss = z.ss + path * k.dip_walk
        z.ps = ps
        c.aim = y.at / c.pad_width + HALF * (c.pads - ONE)

    def value(self, c, name, i):
        """Sets the column, and returns its level."""
        column = self.m.levels[name]
        value = base = level(column, i)
        if column.unit:
            n = (bits(level(column, i + 1) - base) >> 23) - (bits(column.unit) >> 23)
            value = base + f32(self.raw(clamp(n, 0, 15 if name[0] == "q" else 5))) * column.unit
        setattr(c, name, value)
        return base

    def charges_flags_and_widths(self, c):
        y, z = self.Y, self.Z
        if c.head:
            context, edge, history = 60 + self.kind, 0, 5
        else:
            inside = lesser(c.aim, c.pads - ONE - c.aim)
            edge = int(inside < 3) + int(inside < 1.5)
            context = 32 + int(clamp(TWO * self.log_charge - f32(7), 0, 13)) * 2 + (c.link == 0)
            history = 6 + (self.splits > 0.5)
        if c.settled:
            context = int(clamp(FOUR * self.log_charge - f32(16), 0, 31))
            history = int(clamp(f32(5) * self.splits, 0, 4))
        i = self.symbol("qtot", context)
        c.Q = self.value(c, "qtot", i)
        context = (bool(self.last.flags & BORROWED) * 3 + edge) * 8 + history
        c.flags = self.symbol("flags", context * 6 + rank(c.Q, 12, 1, 6))
        y.split, z.split = bool(c.flags & 1), bool(c.flags & 2)
        for a, name in ((y, "sigma_pad"), (z, "sigma_time")):
            narrow = c.flags & SINGLE and (a is y or y.w > 0)
            usual = 9 if narrow else 8 if c.head else rank(a.width, 0.3125, 1 / 4, 8)
            context = ((usual * 2 + c.settled) * 2 + a.split) * 4 + rank(c.Q, 32, 1, 4)
            a.w = self.value(c, name, self.symbol(name, context))
        area = rank((y.w + QUARTER) * (z.w + QUARTER), 0.125, 1 / 4, 16)
        s = self.symbol("qmax", (area * 2 + (y.split or z.split)) * 2 + (c.Q > 80))
        self.value(c, "qmax", (i + 8 - s) % 128)

    def grains_from_prediction(self, c, a, g):
        if a is self.Y:
            predicted = int(clamp((c.aim + f32(8)) * CELL, 0, 2**20))
        elif c.head:
            predicted = self.head_time
        else:
            ahead = int(clamp(a.at / a.cell * CELL, -(2**20), 2**20))
            predicted = clamp(self.last.time + ahead, 0, 3 * 2**24)
        predicted += 128 * a.whole
        if c.head:
            expected, situation = (self.head_gap / f32(1024)) * (self.head_gap / f32(1024)), 15
        else:
            expected = (a.pp + a.variance) * a.surprise / (a.cell * a.cell)
            loose = (0 if self.age < 2 else 1 + (c.link == self.last.link)) * 2 + (c.link == 0)
            if a is self.Z:
                loose = loose * 2 + (c.moved > 2)
            situation = 3 + loose if not c.on_track else 2 if a.whole else a.split
        context = situation * 16 + rank(expected / f32(4.0 ** (g - 8)), 0.125, 1, 16)
        s = self.symbol("pad" if a is self.Y else "time", context)
        size = s // 2
        if size == 31:
            size = self.raw(26 - g)
        elif size >= 8:
            size = (2 + size % 2) * 2 ** (size // 2 - 2) + self.raw(size // 2 - 2)
        distance = -1 - size if s % 2 else size
        if c.on_track and not predicted >> g - 1 & 1:
            distance = -distance
        return (predicted >> g) + distance

    def the_position(self, c, a):
        m, k, is_y = self.m, self.m.kinds[self.kind], a is self.Y
        n, cell = m.noise[not is_y], c.pad_width if is_y else m.cm_per_bin
        w = (a.w * cell) * (a.w * cell)
        own = n.counting / greater(c.Q, ONE) + w * (n.wide * w + (n.split if a.split else ZERO))
        own = own + n.floor * (cell * cell)
        angular = n.angle * c.pitch * (a.slope * a.slope) if c.on_track else ZERO
        a.cell, a.variance = cell, own + (k.jitter if is_y else k.time_jitter) + angular
        a.whole = bool(c.flags & SINGLE and a.w == 0)
        g = 8 if a.whole else 2 + rank(m.grain * own / (cell * cell), 1 / 4096, 2, 6)
        s = 8 if a.whole else min(g, m.step_bits)
        if is_y and c.head:
            span = int(c.pads) + 16
            doublings = rank(span, 32, 1, 8)
            g = 8 + doublings
            stretches = clamp((span >> doublings) - 32, 0, 31)
            grains = self.symbol("pad", (9 + bool(c.flags & EDGE)) * 16 + stretches // 2)
        else:
            grains = self.grains_from_prediction(c, a, g)
        return grains * 2**g + self.raw(g - s) * 2**s + (2 ** (s - 1) if 2 < s < 8 else 0)

    def learn(self, c, a, measured):
        if c.head:
            a.at, a.pp, a.surprise = measured, a.variance, ONE
            return
        r = measured - a.at
        u = ONE / (a.pp + a.variance)
        a.surprise = a.surprise + (clamp(r * r * u, EIGHTH, f32(8)) - a.surprise) * f32(0.09375)
        k, ks, kc = a.pp * u, a.ps * u, a.pc * u
        a.at, a.slope = a.at + k * r, a.slope + ks * r
        if a is self.Y:
            a.curvature, c.moved = a.curvature + kc * r, r * r / (a.cell * a.cell)
            a.cc, a.sc, a.pc = a.cc - kc * a.pc, a.sc - ks * a.pc, a.pc - k * a.pc
        a.ss, a.ps, a.pp = a.ss - ks * a.ps, a.ps - k * a.ps, a.pp - k * a.pp

    def the_means(self, c, time):
        self.age = self.age + ONE
        weight = greater(ONE / self.age, EIGHTH)
        logarithm = f32(bits(greater(c.Q, ONE))) / f32(2**23) - f32(127)
        self.log_charge = self.log_charge + (logarithm - self.log_charge) * weight
        split = f32(self.Y.split or self.Z.split)
        self.splits = self.splits + (split - self.splits) * greater(weight, f32(0.625))
        for a in (self.Y, self.Z):
            a.width = a.width + (a.w - a.width) * weight
        if c.head:
            gap = lesser(f32(abs(time - self.head_time)), FOUR * self.head_gap + f32(1024))
            self.head_gap = self.head_gap + (gap - self.head_gap) * EIGHTH
            self.head_row, self.head_time = c.row, time
        self.last = SimpleNamespace(link=c.link, row=c.row, flags=c.flags, time=time, x=c.x)

    def cluster(self):
        c, y, z = self.the_row(), self.Y, self.Z
        if not c.head:
            self.the_prediction(c)
        self.charges_flags_and_widths(c)
        pad = self.the_position(c, y)
        self.learn(c, y, (f32(pad) / CELL - (HALF * c.pads + f32(7.5))) * y.cell)
        time = self.the_position(c, z)
        measured = f32(time - self.last.time) / CELL * z.cell
        self.learn(c, z, measured)
        z.at = z.at - measured
        self.the_means(c, time)
        place = f32(pad - 2048) / CELL, f32(time - 2**24) / CELL
        return c.row, c.flags, *place, c.qtot, c.qmax, c.sigma_pad, c.sigma_time


def decode(message, seen):
    """The columns' bytes. `seen` gets each (field, symbol) that occurs, and "verbatim"."""
    assert message["codec"] == 1
    assert xxh32(message["blocks"], xxh32(message["model"])) == message["checksum"]
    model, at, found = read_model(message["model"]), 0, []
    for sector, clusters, size, checksum in struct.iter_unpack("<4I", message["blocks"]):
        data, at = message["data"][at : at + size], at + size
        assert xxh32(data) == checksum
        if data[:4] == bytes(4):
            seen.add("verbatim")
            found += [(sector, *c) for c in struct.iter_unpack("<BBxx6f", data[4:])]
            continue
        block = Block(model, data, seen)
        found += [(sector, *block.cluster()) for _ in range(clusters)]
        assert (block.state, block.code) == (65536, [])
        assert block.raw_left >= 0
    assert (len(found), at) == (message["count"], len(message["data"]))
    names = ["sector", "row", "flags", "pad", "time", "qtot", "qmax", "sigma_pad", "sigma_time"]
    order = ["sector", "row", "time", "pad"]
    if not model.keeps_order:
        order += ["qmax", "qtot", "sigma_pad", "sigma_time", "flags"]
    table = np.array(found, [(name, CLUSTER_COLUMNS[name]) for name in names])
    table = table[np.lexsort([table[name] for name in reversed(order)])]
    return {name: table[name].tobytes() for name in names}
