"""A made-up wiring, and pages of format 4, written apart from the C code that they check."""

import struct

PAGE_BYTES = 8192
FIRST_ROWS = [0, 17, 32, 48, 63, 81, 97, 113, 127, 140, 152]
PAD_RUNS = (
    "66x3 68x3 70x3 72x3 74x4 76x4 78x3 80x3 82x3 84x3 86x3 88x3 90x4 92x3 94x3 92x3 94x3 96x3 "
    "98x3 100x3 76x4 78x3 80x4 82x3 84x4 86x3 88x3 90x4 92x3 94x4 96x3 98x3 100x2 102x3 104x3 "
    "106x1 110x2 112x3 114x3 116x3 118x5 120x2 122x2 124x3 126x2 128x3 130x2 132x3 134x2 136x2 "
    "138x2"
)
PADS = [int(run.split("x")[0]) for run in PAD_RUNS.split() for _ in range(int(run.split("x")[1]))]


def pads_of(region):
    """The made-up wiring: a region's channels, card by card, read these (row, pad) in turn."""
    rows = range(FIRST_ROWS[region], FIRST_ROWS[region + 1])
    return [(row, pad) for row in rows for pad in range(PADS[row])]


def wiring_lines():
    """Each with its table's name."""
    for region in range(10):
        name = ["IROC", "IROC", "OROC1", "OROC2", "OROC3"][region // 2]
        for number, (row, pad) in enumerate(pads_of(region)):
            card, channel = divmod(number, 80)
            card += (0, 15, 33, 51, 71)[region // 2]
            k = channel % 10 // 2 + 5 * (region % 2)
            chip = (0, 0, 1, 1, 2, 3, 3, 4, 4, 2)[k]
            on_chip = (0, 16, 0, 16, 0, 0, 16, 0, 16, 16)[k] + channel % 2 + channel // 10 * 2
            columns = [number, row, pad, -1.5, 850.5, 0, 0, 0, region, card, 0, 0, chip, on_chip]
            yield f"TABLE-{name}.txt", "\t".join(map(str, columns)) + "\n"


def write_wiring(folder):
    tables = {}
    for name, line in wiring_lines():
        tables.setdefault(name, []).append(line)
    for name, lines in tables.items():
        (folder / name).write_text("".join(lines))


def split_pages(data):
    return [data[at : at + PAGE_BYTES] for at in range(0, len(data), PAGE_BYTES)]


def used_part(page):
    return page[: struct.unpack_from("<H", page, 10)[0]]


def dense_block(crossing, cards):
    """`cards` maps each card to its samples by channel."""
    block, samples = struct.pack("<H", len(cards) | crossing << 4), []
    for card, channels in cards.items():
        masks = sum(1 << channel for channel in channels).to_bytes(10, "little")
        groups = sum(1 << group for group in range(10) if masks[group])
        head = [card | 32] if all(masks) else [card | groups >> 8 << 6, groups & 255]
        block += bytes([*head, *filter(None, masks)])
        samples += [channels[channel] for channel in sorted(channels)]
    stream = sum(sample << 12 * i for i, sample in enumerate(samples))
    return block + stream.to_bytes((12 * len(samples) + 7) // 8, "little")


def dense_page(counter, payload, *, start=64, samples=0, blocks=0, flags=0):
    """Of sector 0's endpoint 0, in orbit 0."""
    payload += bytes(-len(payload) % 16 + 16 * (flags & 1))
    header = bytearray(64)
    struct.pack_into("<BBH6xHBB", header, 0, 7, 64, 22, 80 + len(payload), 22, counter)
    header[36] = counter
    descriptor = struct.pack("<BBHHHHHB2xB", 4, 0, 0, 0, samples, start, blocks, flags, 0xFD)
    return (bytes(header) + payload + descriptor).ljust(PAGE_BYTES, b"\0")
