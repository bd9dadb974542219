"""Build and run one case, on whichever Paddle is imported, and describe what happened."""

import contextlib
import gzip
import json
import os

import numpy as np

from .table import fluid, random_for

HERE = os.path.dirname(os.path.abspath(__file__))
KINDS = fluid.core.VarDesc.VarType
FLOATS = (KINDS.FP16, KINDS.FP32, KINDS.FP64)
LABELS = ("op_", "use_cudnn", "use_mkldnn", "force_cpu", "workspace_size_MB", "skip_eager")
with open(os.path.join(HERE, "..", "fluid_compat", "ops", "schema.json")) as _file:
    SCHEMA = json.load(_file)


def recording_path(family):
    return os.path.join(HERE, "recordings", family + ".json.gz")


def load_recording(family):
    if not os.path.exists(recording_path(family)):
        return {}
    with gzip.open(recording_path(family), "rt") as file:
        return json.load(file)


def _attribute(value):
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_attribute, value)) + "]"
    return f"{value:.6g}" if isinstance(value, (int, float)) else str(value)


def _op_line(op):
    known = SCHEMA.get(op.type, {}).get("attrs", {})
    slots = [(s, op.input(s)) for s in sorted(op.input_names)]
    slots += [(">" + s, op.output(s)) for s in sorted(op.output_names)]
    if op.has_attr("sub_block"):  # Paddle lists what a body reads and writes in no fixed order
        slots = [(slot, sorted(held)) for slot, held in slots]
    words = [op.type] + [f"{slot}={','.join(held)}" for slot, held in slots if held]
    for name in sorted(op.attr_names):
        if name.startswith(LABELS) or name not in known or name.endswith("callable_id"):
            continue
        value = op._block_attr_id(name) if name == "sub_block" else op.attr(name)
        if known[name][1:] == [] or _attribute(value) != _attribute(known[name][1]):
            words.append(f"{name}:{_attribute(value)[:80]}")
    return " ".join(words)


def _graph(main, startup):
    ops = [op for block in main.blocks + startup.blocks for op in block.ops]
    shapes = {
        var.name: f"{list(var.shape)} {var.dtype} lod={var.lod_level}"
        for var in main.list_vars()
        if var.type == KINDS.LOD_TENSOR and "@GRAD" not in var.name
    }
    return {"graph": [_op_line(op) for op in ops], "shapes": shapes}


def _described(tensor):
    array = np.array(tensor)
    flat = array.ravel().tolist()
    if array.dtype.kind == "f":
        digits = 12 if array.dtype == "float64" else 7
        flat = [float(f"{number:.{digits}g}") for number in flat]
    lod = tensor.lod() if hasattr(tensor, "lod") else []
    return {"dtype": str(array.dtype), "shape": list(array.shape), "lod": lod, "data": flat}


def _tensor(array, lengths):
    return fluid.create_lod_tensor(array, lengths, fluid.CPUPlace()) if lengths else array


def _lods(case, with_lod):
    """Each input's sequence lengths. `with_lod` splits the batch into two sequences."""
    rows = [len(array) for array in case.arrays()]
    return [
        [[1, count - 1]] if with_lod and not each.fixed and count == rows[0] else each.lod
        for each, count in zip(case.inputs, rows)
    ]


def _declare(case, lods):
    variables = []
    for index, (each, array, lod) in enumerate(zip(case.inputs, case.arrays(), lods)):
        shape = each.declared or (list(array.shape) if each.fixed else [-1, *array.shape[1:]])
        var = fluid.data(f"in{index}", shape, str(array.dtype), len(lod or ()))
        var.stop_gradient = not (each.grad and array.dtype.kind == "f")
        variables.append(var)
    return variables


def output_weights(case, index, like):
    """The gradient that is fed for one output."""
    weights = random_for(case.name, "weights", str(index)).uniform(0.5, 1.5, like["shape"])
    return weights.astype(like["dtype"])


def _gradients(case, variables, outputs, known):
    """Gradients for inputs and parameters, of the outputs under fixed random weights."""
    block = fluid.default_main_program().global_block()
    targets, seeds, feed = [], [], {}
    for index, out in enumerate(outputs):
        like = known[f"out{index}"]
        if out.dtype in FLOATS and like["dtype"].startswith("float") and not out.stop_gradient:
            name = f"weights{index}"
            targets.append(out)
            seeds.append(block.create_var(name=name, shape=out.shape, dtype=out.dtype))
            lengths = [np.diff(level).tolist() for level in like["lod"]]
            feed[name] = _tensor(output_weights(case, index, like), lengths)
    sources = [var for var in variables if not var.stop_gradient]
    sources += [parameter for parameter in block.all_parameters() if parameter.trainable]
    found = fluid.gradients(targets, sources, seeds) if targets and sources else []
    pairs = [(var, gradient) for var, gradient in zip(sources, found) if gradient is not None]
    return {"d " + var.name: g for var, g in pairs if g.type == KINDS.LOD_TENSOR}, feed


def _state(program):
    scope = fluid.global_scope()
    names = [v.name for v in program.list_vars() if v.persistable and v.type == KINDS.LOD_TENSOR]
    tensors = {name: scope.find_var(name).get_tensor() for name in names if scope.find_var(name)}
    return {name: tensor for name, tensor in tensors.items() if tensor._is_initialized()}


def _fill_parameters(program):
    for parameter in program.global_block().all_parameters():
        tensor = fluid.global_scope().find_var(parameter.name).get_tensor()
        old = np.array(tensor)
        low, high = (-0.8, 0.8) if parameter.trainable else (0.5, 1.5)
        new = random_for(parameter.name).uniform(low, high, old.shape)
        tensor.set(new.astype(old.dtype), fluid.CPUPlace())


@contextlib.contextmanager
def fresh():
    """New default programs, name counters and Scope."""
    main, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():  # noqa: SIM117
        with fluid.scope_guard(fluid.Scope()):
            yield main, startup


def observe(case, with_lod=False, known=None, run=True):
    """The graph and the values. Gradients need `known`, the values of an earlier observation."""
    with fresh() as (main, startup):
        lods = _lods(case, with_lod)
        variables = _declare(case, lods)
        outputs = case.build(*variables)
        outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        seen = _graph(main, startup)
        if not run:
            return seen
        fetches, weights = {f"out{index}": out for index, out in enumerate(outputs)}, {}
        if known and case.grad:
            gradients, weights = _gradients(case, variables, outputs, known)
            fetches.update(gradients)
        exe = fluid.Executor(fluid.CPUPlace())
        exe.run(startup)
        if case.fill:
            _fill_parameters(main)
        before = {name: np.array(tensor) for name, tensor in _state(main).items() if case.fill}
        values = {}
        for step in range(case.steps):
            feed = {
                v.name: _tensor(*fed) for v, fed in zip(variables, zip(case.arrays(step), lods))
            }
            results = exe.run(main, {**feed, **weights}, list(fetches.values()), return_numpy=False)
            for name, result in zip(fetches, results):
                described = _described(result)
                if name.startswith("d "):
                    described["lod"] = []  # no op reads a gradient's LoD
                values[name + (f" step {step}" if step else "")] = described
        for name, tensor in _state(main).items():
            if name not in before or not np.array_equal(before[name], np.array(tensor)):
                values["state " + name] = _described(tensor)
        return {**seen, "values": values}
