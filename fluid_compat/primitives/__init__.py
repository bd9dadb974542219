"""Ways to run a JAX trace whose sizes may be symbols. Nothing here knows of Fluid."""
