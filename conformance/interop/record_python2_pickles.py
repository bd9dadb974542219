"""Write the pickles in tests/formats/python2. Run it with Python 2.7 and NumPy."""

import collections
import os

import cPickle
import numpy as np

HERE = os.path.dirname(os.path.abspath(__file__))
STATE = collections.OrderedDict(
    [
        ("bytes", (np.arange(4352) % 256).astype("uint8")),
        ("fortran", np.asfortranarray(np.arange(6, dtype="float32").reshape(2, 3) / 7)),
        (b"\xe6\x9d\x83\xe9\x87\x8d", np.array([-1, 2], "int64")),
    ]
)

for protocol in (0, 2):
    name = "protocol_" + str(protocol) + ".pdparams"
    with open(os.path.join(HERE, "..", "..", "tests", "formats", "python2", name), "wb") as file:
        cPickle.dump(STATE if protocol else dict(STATE), file, protocol)
