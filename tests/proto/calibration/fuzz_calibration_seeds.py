"""Seeds: each kind of file for the target's detector, after the byte that names its kind."""

import io
import itertools
import sys
from pathlib import Path

import numpy as np

SPAN = (-10, 0, 10)
KNOTS = itertools.product((0, 1), (10, 12), (0, 3.1416), (0, 10))
TABLES = {
    "sector,row,pad,gain": [(0, 1, 2, 0.5), (1, 2, 3, 2)],
    "sector,row,pad,status": [(0, 1, 2, 1), (1, 2, 3, 2)],
    "x,y,z,bx,by,bz": [(*at, 0, 0, 1) for at in itertools.product(SPAN, SPAN, SPAN)],
    "side,r,phi,z,dr,drphi,dz": [(s, r, p, z - 2 * s * z, r / 8, 1, 0) for s, r, p, z in KNOTS],
    "sector,row,pad,pedestal,noise": [(0, 1, 2, 70.5, 1), (1, 2, 3, 0, 0)],
    "sector,chamber,dx,dy,dz,turn": [(0, 0, 0.1, -0.2, 0, 0.001), (1, 0, 0, 0, 1, 0)],
}


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


for kind, (header, records) in enumerate(TABLES.items()):
    text = "\n".join([header, *(",".join(map(str, record)) for record in records)])
    forms = [text.encode(), text.replace(",", ";").replace(".", ",").encode()]
    typed = text.replace(",z", ",z (cm)").replace("-", "\u2212").replace("\n", ',"a\nb" # c\r\n')
    forms += [typed.replace(',"a\nb" # c', ",note", 1).encode(), text.encode("utf-16")]
    forms += [npy(np.array(records, "<f4")), npy(np.array(records, ">f8", order="F"))]
    if header.startswith("sector,row"):
        forms.append(npy(np.ones((2, 3, 4, 2) if "noise" in header else (2, 3, 4), "i2")))
    for number, form in enumerate(forms):
        (Path(sys.argv[1]) / f"seed{kind}{number}").write_bytes(bytes([kind]) + form)
