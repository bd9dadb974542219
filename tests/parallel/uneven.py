"""An asynchronous job. Each worker has its own number of batches in an epoch."""

import sys

import numpy as np
import paddle.fluid as fluid
from paddle.fluid.incubate.fleet.base import role_maker
from paddle.fluid.incubate.fleet.parameter_server.distribute_transpiler import (
    StrategyFactory,
    fleet,
)

L, (kind, feeding, folder, *counts) = fluid.layers, sys.argv[1:]
zeros = fluid.initializer.Constant(0)
ids = fluid.data("ids", [None, 1], "int64")
rows = L.embedding(ids, [4, 1], True, True, param_attr=fluid.ParamAttr("table", zeros))
dense = L.create_parameter([1], "float32", "dense", default_initializer=zeros)
seen = L.increment(L.create_global_var([1], 0, "float32", True, name="seen"))
fleet.init(role_maker.PaddleCloudRoleMaker())
strategy = getattr(StrategyFactory, f"create_{kind}_strategy")()
fleet.distributed_optimizer(fluid.optimizer.SGD(1.0), strategy).minimize(
    -L.reduce_sum(rows) - dense
)
exe = fluid.Executor(fluid.CPUPlace())
if fleet.is_server():
    fleet.init_server()
    fleet.run_server()
    sys.exit()
fleet.init_worker()
exe.run(fleet.startup_program)
me = fleet.worker_index()
with open(f"{folder}/lines{me}", "w") as file:
    file.write(f"1 {me + 1}\n" * int(counts[me]))
dataset = fluid.DatasetFactory().create_dataset()
dataset.set_use_var([ids])
dataset.set_batch_size(1)
dataset.set_filelist([file.name])
for _ in range(2):
    if feeding == "dataset":
        exe.train_from_dataset(fleet.main_program, dataset)
        continue
    for _ in range(int(counts[me])):
        exe.run(fleet.main_program, {"ids": np.array([[me + 1]])})
    fleet._role_maker.barrier_worker()
if me == 0:
    fleet.save_persistables(exe, f"{folder}/saved")
if feeding != "dataset" and me:  # the others have left by now
    exe.run(fleet.main_program, {"ids": np.array([[0]])})
fleet.stop_worker()
held = (
    np.array(fluid.global_scope().find_var(name).get_tensor()).item() for name in ("dense", "seen")
)
print("ended with", *held)
