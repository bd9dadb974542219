"""`paddle.fluid.incubate`."""
