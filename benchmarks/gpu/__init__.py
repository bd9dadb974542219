"""What `make gpu-check` runs. docs/gpu.md has the method and the figures."""
