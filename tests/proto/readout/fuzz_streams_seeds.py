"""Seeds: time-frame files with each version of the header, and a dump with every kind of page."""

import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "system"))
from raw_streams import FOREIGN, SKIPPED, UNKNOWN_ORBIT, page, record, time_frame

folder = Path(sys.argv[1])
pages = [page(fee, 2, bytes(32), orbit=orbit) for fee in (22, 86) for orbit in (5, 6)]
(folder / "dump").write_bytes(b"".join(SKIPPED + pages))
for size, orbit in [(80, 0), (88, UNKNOWN_ORBIT), (96, 5)]:
    records = [
        record(b"RAWDATA", b"TPC", pages[0] + SKIPPED[1] + pages[1], 22, (orbit, 1, 9), size=size),
        record(b"RAWDATA", b"ITS", FOREIGN, stack=2),
        record(b"RAWDATA", b"TPC", pages[2], 86, (orbit, 1, 9), size=size),
        record(b"TIMING", b"TPCD", struct.pack("<IIf", 600, 1, 20)),
    ]
    (folder / f"frames{size}").write_bytes(time_frame(records) + time_frame(records[:1]))
