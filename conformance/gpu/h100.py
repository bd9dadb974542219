"""An H100 that can only compile: XLA's GPU compiler and ptxas from wheels, with no driver."""

import re
from pathlib import Path

import jax
import nvidia.cuda_nvcc
from jax.experimental import topologies
from jax.sharding import AbstractDevice, AbstractMesh, use_abstract_mesh

jax.devices()  # loads the plug-in
(DEVICE,) = topologies.get_topology_desc(
    platform="cuda",
    target_config=Path(__file__).with_suffix(".txtpb").read_text(),
    topology="1x1x1",
).devices
OPTIONS = {
    "xla_gpu_cuda_data_dir": nvidia.cuda_nvcc.__path__[0],
    # On a card, XLA times cuBLAS beside its own kernel for each product. Here it cannot.
    "xla_gpu_enable_triton_gemm": False,
}


def as_target():
    """A context in which Pallas takes the H100 for the device that it lowers for."""
    device = AbstractDevice(device_kind=DEVICE.device_kind, num_cores=None, platform="cuda")
    return use_abstract_mesh(AbstractMesh((), (), abstract_device=device))


def placed(tree):
    """The arrays' shapes and dtypes, on the H100."""
    sharding = jax.sharding.SingleDeviceSharding(DEVICE)
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), tree)


class Code:
    """What XLA has made of a function, as optimised HLO."""

    def __init__(self, lowered, donated=0):
        self.text, self.donated = lowered.compile(OPTIONS).as_text(), donated
        self.entry = self.text[self.text.index("\nENTRY") :]

    @classmethod
    def of(cls, function, *arguments):
        with as_target():
            return cls(jax.jit(function).lower(*placed(arguments)))

    def calls(self, prefix):
        """The names of its library calls that start so."""
        return re.findall(rf'custom_call_target="({re.escape(prefix)}[^"]*)"', self.text)

    @property
    def aliased(self):
        """How many outputs reuse the memory of an input."""
        return len(re.findall(r"\(\d+, \{\}, (?:may|must)-alias\)", self.text.partition("\n")[0]))

    @property
    def float64(self):
        """The ops that compute in float64, by the name of their jitted function."""
        lines = re.findall(r"= \(?f64\[.*op_name=(.*)", self.text)
        return {re.findall(r"jit\((?!step|body|_)(\w+)\)|$", line)[0] for line in lines}
