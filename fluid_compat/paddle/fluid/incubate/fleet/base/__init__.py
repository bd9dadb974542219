"""What the kinds of `fleet` share."""

from fluid_compat.paddle.fluid.incubate.fleet.base import role_maker
