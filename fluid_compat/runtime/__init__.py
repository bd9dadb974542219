"""Running programs: scopes, feeds, lowering and compilation."""

from .places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from .scope import Scope
from .step import run_program
from .tensor import LoDTensor, LoDTensorArray
