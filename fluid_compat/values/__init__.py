"""The values that ops compute on, as JAX pytrees."""

from .buckets import bucket
from .dtypes import VarType, is_floating, numpy_dtype, var_type
from .ragged import Ragged, data_of, resize_rows
from .selected_rows import RowUpdate, SelectedRows
from .spec import Array, Spec, Value, is_dense, layout
from .tensor_array import RankTable, Stack, TensorArray
