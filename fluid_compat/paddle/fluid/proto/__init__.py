"""`paddle.fluid.proto`: the protobuf messages of Fluid's files."""
