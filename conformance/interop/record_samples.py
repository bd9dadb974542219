"""Write tests/formats/samples, one small model in every layout. Run it with real Paddle 1.8.5."""

import os
import shutil

import numpy as np
import paddle.fluid as fluid
from paddle.fluid.proto import framework_pb2

ROOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "..")
SAMPLES = os.path.join(ROOT, "tests", "formats", "samples")


def drop_call_stacks(path):
    """They hold the paths of the machine that saved the program."""
    with open(path, "rb") as file:
        program = framework_pb2.ProgramDesc.FromString(file.read())
    for op in (op for block in program.blocks for op in block.ops):
        for attr in op.attrs:
            if attr.name == "op_callstack":
                del attr.strings[:]
    with open(path, "wb") as file:
        file.write(program.SerializeToString())


def save_special_tensors(exe):
    program, scope, place = fluid.Program(), fluid.global_scope(), fluid.CPUPlace()
    block, kinds = program.global_block(), fluid.core.VarDesc.VarType
    block.create_var(name="rows", type=kinds.SELECTED_ROWS, shape=[10, 2], persistable=True)
    rows = scope.var("rows").get_selected_rows()
    rows.set_height(10)
    rows.set_rows([7, 1])
    rows.get_tensor().set(np.arange(4, dtype="float32").reshape(2, 2), place)
    block.create_var(name="lod", dtype="int64", shape=[-1, 1], lod_level=2, persistable=True)
    scope.var("lod").get_tensor().set(np.arange(3).reshape(3, 1), place)
    scope.var("lod").get_tensor().set_lod([[0, 2], [0, 1, 3]])
    fluid.io.save_persistables(exe, "special", program)


def main():
    shutil.rmtree(SAMPLES, ignore_errors=True)
    os.makedirs(SAMPLES)
    os.chdir(SAMPLES)
    program, exe = fluid.default_main_program(), fluid.Executor(fluid.CPUPlace())
    fluid.default_startup_program().random_seed = 1
    x = fluid.data("x", [None, 3])
    hidden = fluid.layers.fc(x, 4, act="tanh", param_attr="encoder/w", bias_attr="encoder/b")
    out = fluid.layers.fc(hidden, 2, param_attr="head_w", bias_attr="head_b")
    fluid.optimizer.Momentum(0.1, 0.9).minimize(fluid.layers.mean(fluid.layers.square(out)))
    exe.run(fluid.default_startup_program())
    feed = {"x": np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)}
    exe.run(feed=feed)

    fluid.save(program, "checkpoint/step")
    fluid.io.save_persistables(exe, "persistables")
    for folder, model, params in [("separate", None, None), ("pair", "model", "params")]:
        fluid.io.save_inference_model(folder, ["x"], [out], exe, program.clone(), model, params)
    for path in ("checkpoint/step.pdmodel", "separate/__model__", "pair/model"):
        drop_call_stacks(path)
    names = [var.name for var in program.list_vars() if var.persistable]
    state = {name: np.array(fluid.global_scope().find_var(name).get_tensor()) for name in names}
    np.savez("state.npz", **state)
    # The first output is that of the saved weights; the second follows one more update.
    np.save("outputs.npy", [exe.run(feed=feed, fetch_list=[out])[0] for _ in range(2)])
    save_special_tensors(exe)


if __name__ == "__main__":
    main()
