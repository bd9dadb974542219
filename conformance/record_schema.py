"""Record each op's slots, attributes and gradient op. Run it with real Paddle 1.8.5."""

import json
import os

import paddle.fluid as fluid
from paddle.fluid import core, framework

HERE = os.path.dirname(os.path.abspath(__file__))
TARGET = os.path.join(HERE, "..", "fluid_compat", "ops", "schema.json")
KINDS = "int float string ints floats strings bool bools block long blocks longs".split()  # noqa: SIM905
ON_EVERY_OP = {"op_role", "op_role_var", "op_namescope", "op_callstack", "op_device"}


def slots(variables):
    return " ".join(v.name + "*" * v.duplicable + "?" * v.dispensable for v in variables)


def gradient_ops(proto, attrs):
    """The gradient ops of an op whose variables are named after their slots."""
    program = fluid.Program()  # the op is only valid while its program lives
    op = program.global_block().desc.append_op()
    op.set_type(proto.type)
    for slot in proto.inputs:
        op.set_input(slot.name, ["in:" + slot.name])
    for slot in proto.outputs:
        op.set_output(slot.name, ["out:" + slot.name])
    for name, value in attrs.items():
        op._set_attr(name, value)
    return core.get_grad_op_desc(op, set(), [])[0]


def gradient(proto, defaults):
    """The gradient op's type and slots, joined over both settings of each boolean attribute."""
    flips = [{}] + [{k: not v} for k, v in sorted(defaults.items()) if isinstance(v, bool)]
    found = None
    for flip in flips:
        try:
            ops = gradient_ops(proto, dict(defaults, **flip))
        except Exception:
            continue
        if len(ops) != 1:
            continue
        (op,) = ops
        found = found or {"type": op.type(), "inputs": {}, "outputs": {}}
        found["inputs"].update({s: op.input(s)[0] for s in op.input_names() if op.input(s)})
        found["outputs"].update({s: op.output(s)[0] for s in op.output_names() if op.output(s)})
    return found


def describe(proto):
    defaults = core.get_op_attrs_default_value(proto.type.encode())
    defaults = {k: v for k, v in defaults.items() if k not in ON_EVERY_OP}
    attrs = {
        a.name: [KINDS[a.type]] + ([defaults[a.name]] if a.name in defaults else [])
        for a in proto.attrs
        if a.name not in ON_EVERY_OP
    }
    entry = {"inputs": slots(proto.inputs), "outputs": slots(proto.outputs), "attrs": attrs}
    has_block = any(kind[0] == "block" for kind in attrs.values())
    if core.has_non_empty_grad_op_maker(proto.type) and not has_block:
        needed = {k: 0 if v[0] in ("int", "float") else [1] for k, v in attrs.items() if not v[1:]}
        entry["gradient"] = gradient(proto, dict(needed, **defaults))
    return entry


def main():
    protos = sorted(framework.get_all_op_protos(), key=lambda proto: proto.type)
    rows = [f'"{p.type}": {json.dumps(describe(p), sort_keys=True)}' for p in protos]
    with open(TARGET, "w") as file:
        file.write("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
