"""What the cases are written with."""

import contextlib
import os
import tempfile

import numpy as np

from fluid_compat import fluid

layers, optimizers = fluid.layers, fluid.optimizer
place = fluid.CPUPlace()
exe = fluid.Executor(place)
random = np.random.RandomState()
cases, feed, started = {}, {}, []


class Wrong(AssertionError):
    """A result is not the expected one."""


def case(function):
    cases[function.__name__] = function
    return function


@contextlib.contextmanager
def fresh():
    """New default programs, name counters, scope and feeds."""
    feed.clear()
    started.clear()
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        yield


def require(holds, complaint):
    if not holds:
        raise Wrong(complaint)


def same(what, found, wanted, tolerance=1e-4):
    found, wanted = (np.array(each, "float64").ravel() for each in (found, wanted))
    require(found.size == wanted.size, f"{what} has {found.size} numbers, not {wanted.size}")
    off = ~np.isclose(found, wanted, tolerance, tolerance, equal_nan=True)
    at = off.argmax()
    require(not off.any(), f"{what}[{at}] is {found[at]:.6g}, not {wanted[at]:.6g}")


def noise(*shape):
    """Float64 numbers that float32 holds exactly."""
    return random.uniform(-1, 1, shape).astype("float32").astype("float64")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis=-1):
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def given(array, lengths=None, dtype=None):
    """A variable that is fed this array. Floats become float32."""
    array, name = np.array(array), f"given_{len(feed)}"
    array = array.astype(dtype or ("float32" if array.dtype.kind == "f" else "int64"))
    feed[name] = fluid.create_lod_tensor(array, [lengths], place) if lengths else array
    shape = (None,) + array.shape[1:] if lengths else array.shape
    return fluid.data(name, shape, str(array.dtype), lod_level=1 if lengths else 0)


def holding(name, array):
    """The attributes of a parameter that starts as this array."""
    start = fluid.initializer.NumpyArrayInitializer(np.array(array, "float32"))
    return fluid.ParamAttr(name=name, initializer=start)


def parameter(name, array):
    return layers.create_parameter(list(np.shape(array)), "float32", attr=holding(name, array))


def value(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def start():
    if not started:
        started.append(exe.run(fluid.default_startup_program()))


def run(*variables):
    """One step. One variable gives an array, and several a list."""
    start()
    found = [np.array(v) for v in exe.run(feed=feed, fetch_list=variables, return_numpy=False)]
    return found[0] if len(found) == 1 else found


def append_op(kind, inputs, attrs, *slots):
    """An op that has no layer. It returns the output in the first slot."""
    helper = fluid.layer_helper.LayerHelper(kind)
    outputs = {slot: helper.create_variable_for_type_inference("float32") for slot in slots}
    helper.append_op(type=kind, inputs=inputs, outputs=outputs, attrs=attrs)
    return outputs[slots[0]]


def differences(formula, x, step=1e-6):
    moves = step * np.eye(x.size).reshape((-1,) + x.shape)
    return [(formula(x + move) - formula(x - move)) / (2 * step) for move in moves]


def true_gradient(build, formula, x, lengths=None):
    """`build` must have the value of `formula`, and its gradient under uneven weights."""
    x = np.array(x, "float64")
    weights, variable = noise(*formula(x).shape) + 1.5, given(x, lengths)
    variable.stop_gradient = False
    out = build(variable)
    total = layers.reduce_sum(layers.elementwise_mul(out, given(weights)))
    slopes = [slope for slope in fluid.gradients(total, variable) if slope is not None]
    require(slopes, "there is no gradient")
    found, slope = run(out, slopes[0])
    same("the value", found, formula(x))
    same("the gradient", slope, differences(lambda x: (formula(x) * weights).sum(), x))


def lstm(x, lengths, weight):
    """The outputs and the cells. The gates lie in the order candidate, input, forget, output."""
    outputs, cells = [], []
    for rows in np.split(x, np.cumsum(lengths)[:-1]):
        output, cell = np.zeros(len(weight)), 0
        for row in rows:
            candidate, admit, keep, emit = np.split(row + output @ weight, 4)
            cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
            output = sigmoid(emit) * np.tanh(cell)
            outputs.append(output)
            cells.append(cell)
    return np.array(outputs), np.array(cells)


def trained_table(optimizer, table, batches, sparse=True, **options):
    """The table after a step on each batch of ids. The loss pulls their rows towards 2."""
    ids = fluid.data("ids", [None], "int64")
    rows = fluid.embedding(ids, table.shape, sparse, param_attr=holding("table", table), **options)
    optimizer.minimize(layers.reduce_sum(layers.square(rows - 2.0)))
    for batch in batches:
        feed["ids"] = np.array(batch, "int64")
        run()
    return value("table")


def table_gradient(table, ids):
    return np.bincount(ids, minlength=len(table))[:, None] * 2 * (table - 2)


def in_memory(variable, batch_size, *lines):
    """A data set that has loaded these lines."""
    dataset = fluid.DatasetFactory().create_dataset("InMemoryDataset")
    dataset.set_use_var([variable])
    dataset.set_pipe_command("cat")
    dataset.set_batch_size(batch_size)
    load(dataset, *lines)
    return dataset


def load(dataset, *lines):
    handle, path = tempfile.mkstemp(dir=".")
    with os.fdopen(handle, "w") as file:
        file.write("".join(line + "\n" for line in lines))
    dataset.set_filelist([path])
    dataset.load_into_memory()


def endless_decoder():
    """A greedy decoder with a state of 3 numbers, which cannot produce its end token."""

    def embed(ids):
        return fluid.embedding(ids, [3, 3], param_attr="words")

    helper = layers.GreedyEmbeddingHelper(embed, layers.zeros([2], "int64"), 7)
    return layers.BasicDecoder(layers.GRUCell(3), helper)
