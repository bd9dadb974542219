"""Fluid's files: programs, tensor streams, checkpoints. Nothing here needs an executor."""
