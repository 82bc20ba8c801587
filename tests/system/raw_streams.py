"""The readout's stream and its time-frame files, written apart from the C code that they check."""

import struct

from raw_pages import PAGE_BYTES, split_pages, used_part

UNKNOWN_ORBIT = 2**32 - 1


def page(fee, content=0, payload=b"", *, source=3, orbit=0, version=7):
    header = bytearray(64)
    size = 64 + len(payload)
    struct.pack_into("<BBHxB2xHH", header, 0, version, 64, fee, source, size, size)
    struct.pack_into("<I", header, 20, orbit)
    struct.pack_into("<I", header, 48, content)
    return bytes(header) + payload


# Their orbits are far from any frame's, and their sizes are no multiples of 16.
IDC = page(20, 3, b"currents" * 33, orbit=9999)
SAC = page(46208, orbit=9999)
FOREIGN = page(22, 2, b"a TPC link, by chance", source=32, orbit=9999, version=6)
LINK_BASED = page(15, 1, b"\2" * 50, orbit=9999)
UNSUPPRESSED = page(15, 0, b"\x55" * 64, orbit=9999)
SKIPPED = [IDC, SAC, FOREIGN, LINK_BASED, UNSUPPRESSED]


def padded(pages):
    return b"".join(one.ljust(PAGE_BYTES, b"\0") for one in pages)


def unpadded(message):
    """Its pages, each with the distance to the next."""
    return [one[:8] + one[10:12] + one[10:] for one in map(used_part, split_pages(message["data"]))]


def fee_of(one):
    return struct.unpack_from("<H", one, 2)[0]


def orbit_of(one):
    return struct.unpack_from("<I", one, 20)[0]


def as_o2_writes(pages, orbits):
    """One link's pages, with a header-only page that closes each of the orbits."""
    written = []
    for orbit in orbits:
        own = [one for one in pages if orbit_of(one) == orbit and len(one) > 64]
        for counter, one in enumerate(map(bytearray, [*own, page(fee_of(pages[0]), orbit=orbit)])):
            one[13] = len(written) % 256
            struct.pack_into("<HB", one, 36, counter, counter == len(own))
            written.append(bytes(one))
    return written


def with_triggers(one, entries):
    """A page of format 4 whose trigger word, if it has one, holds these 16-bit entries."""
    if len(one) == 64 or not one[-4] & 1:
        return one
    return one[:-32] + struct.pack("<8H", *entries, *[0] * (8 - len(entries))) + one[-16:]


def record(description, origin, payload, fee=0, identity=(0, 0, 0), *, size=96, stack=0):
    """`identity` is the first orbit, the counter and the run. `stack` further headers follow."""
    version = {80: 1, 88: 2, 96: 3}[size]
    header = struct.pack("<4sIII8s8x", b"O2O2", size, stack > 0, version, b"DataHead")
    header += struct.pack("<16s4s12xI4xQIII4x", description, origin, fee, len(payload), *identity)
    more = [
        struct.pack("<4sIII8s16x", b"O2O2", 40, i > 1, 1, b"DataFlow") for i in range(stack, 0, -1)
    ]
    return header[:size] + b"".join(more) + payload


def time_frame(records):
    body = record(b"FILE_STF_INDEX", b"FLP", bytes(48)) + b"".join(records)
    return record(b"FILE_STF_META", b"FLP", struct.pack("<QQQ", 1, 120 + len(body), 0)) + body


def tpc_records(messages, identity, **header):
    """One for each endpoint."""
    return [
        record(b"RAWDATA", b"TPC", b"".join(pages), fee_of(pages[0]), identity, **header)
        for pages in map(unpadded, messages)
    ]
