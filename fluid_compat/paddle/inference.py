"""`paddle.inference`: the predictor under its 2.x names."""

import itertools
from collections.abc import Sequence
from typing import Any

from fluid_compat.paddle.fluid.predictor import AnalysisConfig as Config
from fluid_compat.paddle.fluid.predictor import AnalysisPredictor, PaddleTensor
from fluid_compat.paddle.fluid.predictor import PaddleDType as DataType
from fluid_compat.paddle.fluid.predictor import ZeroCopyTensor as Tensor
from fluid_compat.paddle.fluid.predictor import paddle_dtype_size as get_num_bytes_of_data_type
from fluid_compat.paddle.fluid.predictor.config import Precision as PrecisionType

__all__ = [
    "Config",
    "DataType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
]


class Predictor(AnalysisPredictor):
    """Runs a saved model through named handles."""

    get_input_handle = AnalysisPredictor.get_input_tensor
    get_output_handle = AnalysisPredictor.get_output_tensor

    def run(self, inputs: Sequence[Any] | None = None) -> Any:
        """Run on the input handles' data; or on a list of arrays, returning the outputs."""
        if inputs is None:
            return self.zero_copy_run()
        names = itertools.chain(self._feeds, itertools.repeat(""))
        tensors = [PaddleTensor(array, name) for array, name in zip(inputs, names)]
        return [result.as_ndarray() for result in super().run(tensors)]

    def clear_intermediate_tensor(self) -> None:
        """A run keeps no intermediate tensors, so there is nothing to free."""

    try_shrink_memory = clear_intermediate_tensor


def create_predictor(config: Config) -> Predictor:
    """Load the model that a config names."""
    return Predictor(config)


class PredictorPool:
    """A predictor and its clones, one for each thread."""

    def __init__(self, config: Config, size: int = 1) -> None:
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Any:
        """The predictor with this number."""
        return self._predictors[index]

    retrive = retrieve  # Paddle's spelling
