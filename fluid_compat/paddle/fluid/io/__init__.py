"""`fluid.io`: saving, loading and feeding.

Tools replace functions here, such as `prepend_feed_ops`, to change what the others do. So the
modules call each other through this package.
"""

from fluid_compat.formats import file_ops
from fluid_compat.graph import Parameter
from fluid_compat.paddle._missing import lazy_attributes
from fluid_compat.paddle.batch import batch
from fluid_compat.paddle.fluid import reader
from fluid_compat.paddle.fluid.dataloader import BatchSampler, Dataset
from fluid_compat.paddle.fluid.io.checkpoints import (
    load,
    load_program_state,
    save,
    set_program_state,
)
from fluid_compat.paddle.fluid.io.inference_models import (
    append_fetch_ops,
    load_inference_model,
    prepend_feed_ops,
    save_inference_model,
)
from fluid_compat.paddle.fluid.io.selection import (
    _clone_var_in_block_,
    get_program_parameter,
    get_program_persistable_vars,
    is_belong_to_optimizer,
    is_parameter,
    is_persistable,
)
from fluid_compat.paddle.fluid.io.variables import (
    get_parameter_value,
    get_parameter_value_by_name,
    load_params,
    load_persistables,
    load_vars,
    save_params,
    save_persistables,
    save_vars,
)
from fluid_compat.paddle.fluid.reader import DataLoader, PyReader, default_collate_fn
from fluid_compat.paddle.reader import decorator
from fluid_compat.paddle.reader.decorator import *

__all__ = [
    "DataLoader",
    "PyReader",
    "batch",
    "default_collate_fn",
    "get_program_parameter",
    "get_program_persistable_vars",
    "load",
    "load_inference_model",
    "load_params",
    "load_persistables",
    "load_program_state",
    "load_vars",
    "save",
    "save_inference_model",
    "save_params",
    "save_persistables",
    "save_vars",
    "set_program_state",
    *decorator.__all__,
]
__getattr__ = lazy_attributes(__name__, fallback="fluid_compat.paddle.fluid")
