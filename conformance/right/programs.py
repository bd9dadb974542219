"""Programs for the ops whose gradients `slopes` cannot check alone, keyed by those ops.

Their gradients are other ordinary ops, run on the host, or span a loop. Each program takes five
rows of two float64 numbers, in two sequences.
"""

import numpy as np

from conformance.right.toolkit import given, layers
from fluid_compat import fluid, paddle


def dense(x):
    return layers.reshape(layers.gather(x, given(np.arange(5))), [5, 2])


def first_column(x):
    columns = [x.block.create_var(dtype=x.dtype) for _ in range(2)]
    x.block.append_op(type="unbind", inputs={"X": x}, outputs={"Out": columns}, attrs={"axis": 1})
    return columns[0]


def mirrored(x):
    left, right = layers.split(dense(x), 2, 1)
    summed = layers.cumsum(layers.assign(left) * 3, 0) + layers.cumsum(right, 0, True, True)
    turned = layers.reverse(summed, 0) * layers.flip(right, [0]) + layers.sign(left)
    return layers.sums([layers.cast(turned, "float64"), left, left])[:, 0] * first_column(dense(x))


def recurrent(x):
    rnn = layers.DynamicRNN()
    first = layers.sequence_pool(x, "sum")
    with rnn.block():
        row, memory = rnn.step_input(x), rnn.memory(first, need_reorder=True)
        new = layers.tanh(row * memory + row)
        rnn.update_memory(memory, new)
        rnn.output(new)
    return rnn()


def static_recurrent(x):
    rnn, steps = layers.StaticRNN(), layers.reshape(dense(x), [5, 1, 2])
    first = layers.reduce_sum(steps, 0)
    with rnn.step():
        row, memory = rnn.step_input(steps), rnn.memory(first)
        new = layers.tanh(row * memory + row)
        rnn.update_memory(memory, new)
        rnn.step_output(new)
    return rnn()


def by_rows(x):
    choice, x = layers.IfElse(given([[1], [0], [0], [1], [1]], dtype="bool")), dense(x)
    with choice.true_block():
        choice.output(layers.square(choice.input(x)))
    with choice.false_block():
        choice.output(layers.sin(choice.input(x)))
    return choice()[0]


def branched(x):
    x = dense(x)
    which, flow = given([1], dtype="int32"), layers.control_flow
    outs = [x.block.create_var(shape=x.shape, dtype=x.dtype) for _ in range(2)]
    x = flow.select_input(flow.select_output(x, outs, which), which)
    return layers.cond(which > 0, lambda: layers.square(x), lambda: layers.sin(x))


def listed(x):
    first, second = (layers.fill_constant([1], "int64", at) for at in (0, 1))
    array = layers.array_write(dense(x), first)
    layers.array_write(layers.square(layers.array_read(array, first)), second, array)
    return layers.tensor_array_to_tensor(array, 0)[0]


def in_python(x):
    out = fluid.default_main_program().global_block().create_var(shape=[5, 2], dtype="float64")

    def backward(x, out, slope):
        return np.cos(np.array(x)) * np.array(slope)

    return layers.Print(layers.py_func(lambda x: np.sin(np.array(x)), dense(x), out, backward), 1)


def sparse(x):
    values, rows, columns = dense(x)[:, 0], [0, 0, 1, 1, 1], [0, 2, 0, 1, 2]
    coo = paddle.sparse.sparse_coo_tensor(given([rows, [2, 2, 0, 1, 0]]), values, [2, 3])
    csr = paddle.sparse.sparse_csr_tensor(given([0, 2, 5]), given(columns), values * values, [2, 3])
    return coo.coalesce().to_sparse_csr().to_dense() + csr.to_sparse_coo(2).to_dense()


def collective(x):
    gathered = layers.collective._c_allgather(layers.square(dense(x)), 1)
    return layers.collective._c_allreduce(gathered, reduce_type="sum")


PROGRAMS = {
    "assign cast cumsum flip reverse scale sign split sum unbind": mirrored,
    "array_to_lod_tensor lod_tensor_to_array reorder_lod_tensor_by_rank "
    "shrink_rnn_memory": recurrent,
    "rnn_memory_helper": static_recurrent,
    "merge_lod_tensor split_lod_tensor": by_rows,
    "select_input select_output": branched,
    "read_from_array tensor_array_to_tensor write_to_array": listed,
    "print py_func": in_python,
    "sparse_coalesce sparse_coo_tensor sparse_csr_tensor sparse_to_coo sparse_to_csr": sparse,
    "c_allgather c_allreduce_sum": collective,
    "sequence_reverse": lambda x: layers.sequence_reverse(layers.square(x)),
    "diag_embed": lambda x: paddle.diag_embed(dense(x), 1),
    "gumbel_softmax": lambda x: layers.gumbel_softmax(dense(x), 0.5),
    "inplace_abn": lambda x: layers.inplace_abn(dense(x) * 2, "leaky_relu", act_alpha=0.5),
    "shuffle_batch": lambda x: fluid.contrib.layers.shuffle_batch(dense(x), given([3])),
    "spectral_norm": lambda x: layers.spectral_norm(dense(x), power_iters=200),
    "teacher_student_sigmoid_loss": lambda x: layers.teacher_student_sigmoid_loss(
        dense(x)[:, :1], given([[-2], [-1], [0.3], [1.6], [1]], dtype="float64")
    ),
}
