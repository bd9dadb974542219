"""Tensors that a program saves and loads again. tests/io compares the files with Paddle's."""

import os
import tempfile

from ..table import case, floats, fluid, ints

FOLDER = tempfile.TemporaryDirectory()


def through_files(x, ids):
    block = fluid.default_main_program().global_block()
    one, both = ({"file_path": os.path.join(FOLDER.name, name)} for name in ("one", "both"))
    loaded = [block.create_var(dtype=dtype) for dtype in ("float16", "float32", "int64")]
    block.append_op(type="save", inputs={"X": x}, attrs=dict(one, save_as_fp16=True))
    block.append_op(type="save_combine", inputs={"X": [x, ids]}, attrs=both)
    block.append_op(type="load", outputs={"Out": loaded[0]}, attrs=one)
    block.append_op(type="load_combine", outputs={"Out": loaded[1:]}, attrs=both)
    return loaded


case(
    "through files",
    through_files,
    floats(2, 3),
    ints(9, 2, 1),
    grad=False,
    expect=lambda x, ids: [x.astype("float16"), x, ids],
)
