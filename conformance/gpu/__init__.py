"""Compiling for an H100 without one. `make gpu-compile` runs these tests."""
