"""Run PaddlePaddle Fluid 1.x code, unedited, on JAX."""

__version__ = "0.1.0"
