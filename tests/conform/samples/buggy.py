"""It meets one bug of Paddle's that changes its results, and one that does not."""

import numpy as np
import paddle.fluid as fluid

ids = fluid.data("ids", [None], "int64")
rows = fluid.embedding(ids, [6, 2], is_sparse=True, param_attr="table")
loss = fluid.layers.mean(fluid.layers.logsumexp(rows, 1))
fluid.optimizer.Momentum(0.1, 0.9).minimize(loss)
exe = fluid.Executor(fluid.CPUPlace())
exe.run(fluid.default_startup_program())
exe.run(feed={"ids": np.array([5, 3, 0, 1])}, fetch_list=[loss])
