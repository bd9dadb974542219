"""Running programs: scopes, feeds, lowering and compilation."""

from .places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from .scope import Scope, tensor_in
from .step import run_program
from .tensor import LoDTensor, LoDTensorArray
