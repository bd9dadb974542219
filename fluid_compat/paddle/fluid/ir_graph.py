"""A program as a graph of nodes, which the quantization passes take."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...graph import Operator, OpRole, Program, Variable, as_list
from ...graph.dataflow import reads, writes
from .debugger import draw_block_graphviz
from .layers._arguments import invalid

__all__ = ["Graph", "IrGraph", "IrNode", "IrOpNode", "IrVarNode"]


class Graph(Program):
    """A copy of a `program.desc`, for passes to edit. A CompiledProgram takes it too."""

    def __init__(self, program_desc: Any) -> None:
        source = getattr(program_desc, "_target", program_desc)
        if not isinstance(source, Program):
            raise invalid(f"Graph takes a program's desc, not {program_desc!r:.60}", TypeError)
        vars(self).update(vars(source.clone()))
        for block in self.blocks:
            block.program = self


class IrNode:
    """A view of one op or variable. A variable is one node, however often it is written."""

    def __init__(self, node: Any) -> None:
        self._target = node

    @property
    def node(self) -> IrNode:
        """Paddle wrapped a C++ node, which had the same methods."""
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IrNode) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    id = __hash__

    def name(self) -> str:
        return self._target.type if self.is_op() else self._target.name

    def is_op(self) -> bool:
        return isinstance(self._target, Operator)

    def is_var(self) -> bool:
        return not self.is_op()

    def is_ctrl_var(self) -> bool:
        return False

    def op(self) -> Any:
        return self._target.desc

    var = op

    def remove_input(self, node: IrNode) -> None:
        """Has no effect: links follow from the ops' slots, and end when an op is removed."""

    remove_output = remove_input


class IrVarNode(IrNode):
    """A variable. `inputs` are the ops that write it, and `outputs` those that read it."""

    def persistable(self) -> bool:
        return self._target.persistable

    def type(self) -> Any:
        return self._target.type

    def dtype(self) -> Any:
        return self._target.dtype

    def shape(self) -> list[int]:
        return list(self._target.shape)

    def set_shape(self, shape: Sequence[int]) -> None:
        self.var().set_shape(shape)

    @property
    def inputs(self) -> list[IrOpNode]:
        return [IrOpNode(op) for op in self._target.block.ops if self.name() in writes(op)]

    @property
    def outputs(self) -> list[IrOpNode]:
        return [IrOpNode(op) for op in self._target.block.ops if self.name() in reads(op)]


class IrOpNode(IrNode):
    """An op. `inputs` and `outputs` are its variables."""

    def input(self, name: str) -> list[str]:
        return self._target.input(name)

    def output(self, name: str) -> list[str]:
        return self._target.output(name)

    def input_arg_names(self) -> list[str]:
        return self._target.input_arg_names

    def output_arg_names(self) -> list[str]:
        return self._target.output_arg_names

    def rename_input(self, old_input_name: str, new_input_name: str) -> None:
        self._target._rename_input(old_input_name, new_input_name)

    def rename_output(self, old_output_name: str, new_output_name: str) -> None:
        self._target._rename_output(old_output_name, new_output_name)

    def set_type(self, new_type: str) -> None:
        self.op().set_type(new_type)

    def set_attr(self, name: str, val: Any) -> None:
        self._target._set_attr(name, val)

    _update_desc_attr = set_attr

    def _nodes(self, names: Iterable[str]) -> list[IrVarNode]:
        variables = self._target.block.vars
        return [IrVarNode(variables[name]) for name in names if name in variables]

    @property
    def inputs(self) -> list[IrVarNode]:
        return self._nodes(reads(self._target))

    @property
    def outputs(self) -> list[IrVarNode]:
        return self._nodes(writes(self._target))


class IrGraph:
    """Block 0 of a `core.Graph`. Links follow from the ops' slots, so none are kept apart."""

    def __init__(self, graph: Graph, for_test: bool = False) -> None:
        if not isinstance(graph, Graph):
            raise invalid("IrGraph takes core.Graph(program.desc)", TypeError)
        self.graph, self._for_test, self._block = graph, for_test, graph.global_block()

    def clone(self) -> IrGraph:
        return IrGraph(Graph(self.graph), self._for_test)

    def is_test(self) -> bool:
        return self._for_test

    def to_program(self) -> Program:
        """A copy of the graph as it is now."""
        return self.graph.clone()

    def topology_sort(self) -> list[IrOpNode]:
        return [IrOpNode(op) for op in self._block.ops]

    def all_op_nodes(self) -> set[IrOpNode]:
        return set(self.topology_sort())

    def all_var_nodes(self) -> set[IrVarNode]:
        return {IrVarNode(var) for var in self._block.vars.values()}

    def all_persistable_nodes(self) -> set[IrVarNode]:
        return {node for node in self.all_var_nodes() if node.persistable()}

    def all_nodes(self) -> set[IrNode]:
        return {*self.all_op_nodes(), *self.all_var_nodes()}

    def create_var_node(self, name: str, var_type: Any, shape: Any, var_dtype: Any) -> IrVarNode:
        return IrVarNode(Variable(self._block, var_type, name, shape, var_dtype))

    def create_persistable_node(
        self, name: str, var_type: Any, shape: Any, var_dtype: Any
    ) -> IrVarNode:
        return IrVarNode(Variable(self._block, var_type, name, shape, var_dtype, persistable=True))

    def create_op_node(
        self, op_type: str, attrs: Mapping[str, Any], inputs: Any, outputs: Any
    ) -> IrOpNode:
        """Add an op, right after the last one that writes any of its inputs, bar optimizers."""

        def names(held: Any) -> list[str]:
            return [each if isinstance(each, str) else each.name() for each in as_list(held)]

        inputs, outputs = ({s: names(held) for s, held in d.items()} for d in (inputs, outputs))
        read = {name for held in inputs.values() for name in held}
        ops = enumerate(self._block.ops, 1)
        after = [
            at
            for at, op in ops
            if not op.role & OpRole.Optimize and not read.isdisjoint(writes(op))
        ]
        return IrOpNode(
            self._block._insert_op(max(after, default=0), op_type, inputs, outputs, attrs)
        )

    def link_to(self, node_in: IrNode, node_out: IrNode) -> None:
        """Check that the op names the variable, which is what links them."""
        op, var = (node_in, node_out) if node_in.is_op() else (node_out, node_in)
        if var.name() not in (writes if op is node_in else reads)(op._target):
            raise invalid(
                f"op {op.name()} has no slot for {var.name()!r}, so they cannot be linked"
            )

    def update_input_link(
        self, old_input_node: IrNode, new_input_node: IrNode, op_node: Any
    ) -> None:
        op_node.rename_input(old_input_node.name(), new_input_node.name())

    def update_output_link(
        self, old_output_node: IrNode, new_output_node: IrNode, op_node: Any
    ) -> None:
        op_node.rename_output(old_output_node.name(), new_output_node.name())

    def safe_remove_nodes(self, remove_nodes: Any) -> None:
        for node in [remove_nodes] if isinstance(remove_nodes, IrNode) else list(remove_nodes):
            if node.is_op() and node._target in self._block.ops:
                self._block._remove_op(node._target.idx)
            elif node.is_var() and self._block.has_var(node.name()):
                self._block._remove_var(node.name())

    def _find_node_by_name(self, nodes: Iterable[IrNode], node_name: str) -> IrNode:
        for node in nodes:
            if node.name() == node_name:
                return node
        raise invalid(f"none of these nodes is called {node_name!r}")

    def _update_desc_attr(self, desc: Any, name: str, val: Any) -> None:
        desc._set_attr(name, val)

    def has_circle(self) -> bool:
        """False: the ops are a list."""
        return False

    def build_adjacency_list(self) -> dict[IrOpNode, set[IrOpNode]]:
        """For each op, the ops whose results it reads."""
        writer: dict[str, IrOpNode] = {}
        sources = {}
        for node in self.topology_sort():
            sources[node] = {writer[name] for name in reads(node._target) if name in writer}
            writer.update(dict.fromkeys(writes(node._target), node))
        return sources

    def create_var_node_from_desc(self, var_desc: Any) -> IrVarNode:
        return IrVarNode(self._block._clone_variable(var_desc._target, False))

    def create_op_node_from_desc(self, op_desc: Any) -> IrOpNode:
        return self.create_op_node(
            op_desc.type(), op_desc._target.attrs, op_desc.inputs(), op_desc.outputs()
        )

    def resolve_hazard(self) -> None:
        """Ops keep their order here, so there is none to resolve."""

    def draw(
        self, save_path: str, name: str, marked_nodes: Any = None, remove_ctr_var: bool = True
    ) -> None:
        """Write `name.dot` in the folder, for Graphviz."""
        os.makedirs(save_path, exist_ok=True)
        marked = [re.escape(node.name()) + "$" for node in marked_nodes or ()]
        draw_block_graphviz(self._block, marked, os.path.join(save_path, f"{name}.dot"))
