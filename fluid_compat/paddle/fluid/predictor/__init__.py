"""The predictor's names in `fluid.core`."""

from fluid_compat.paddle.fluid.predictor.config import AnalysisConfig, NativeConfig
from fluid_compat.paddle.fluid.predictor.engine import AnalysisPredictor, create_paddle_predictor
from fluid_compat.paddle.fluid.predictor.tensors import (
    PaddleBuf,
    PaddleDType,
    PaddleTensor,
    ZeroCopyTensor,
    paddle_dtype_size,
)

PaddlePredictor = NativePaddlePredictor = AnalysisPredictor

__all__ = [
    "AnalysisConfig",
    "AnalysisPredictor",
    "NativeConfig",
    "NativePaddlePredictor",
    "PaddleBuf",
    "PaddleDType",
    "PaddlePredictor",
    "PaddleTensor",
    "ZeroCopyTensor",
    "create_paddle_predictor",
    "paddle_dtype_size",
]
