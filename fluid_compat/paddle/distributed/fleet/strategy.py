"""The 2.x `DistributedStrategy`, in terms of the 1.x ones."""

from typing import Any

from fluid_compat.paddle._refusing import refuse
from fluid_compat.paddle.fluid import BuildStrategy, ExecutionStrategy
from fluid_compat.paddle.fluid.incubate.fleet import collective
from fluid_compat.paddle.fluid.transpiler import DistributeTranspilerConfig

# Switches that would change the results, and that we lack.
REFUSED = (
    *("adaptive_localsgd", "amp", "asp", "auto", "dgc", "elastic", "fp16_allreduce", "localsgd"),
    *("gradient_merge", "lamb", "lars", "pipeline", "qat", "sharding", "tensor_parallel"),
)
# Settings of NCCL, cuDNN and memory, which cannot change a result.
HARMLESS = (
    *("conv_workspace_size_limit", "cudnn_batchnorm_spatial_persistent", "cudnn_exhaustive_search"),
    *("find_unused_parameters", "fuse_all_reduce_ops", "fuse_grad_size_in_MB", "nccl_comm_num"),
    *("hierarchical_allreduce_inter_nranks", "recompute", "sync_nccl_allreduce"),
    *("use_hierarchical_allreduce", "without_graph_optimization"),
)


class DistributedStrategy:
    """How the job trains. Turning on an option that we lack is refused."""

    def __init__(self) -> None:
        settings = vars(self)
        settings.update(dict.fromkeys((*REFUSED, *HARMLESS, "sync_batch_norm"), False), a_sync=True)
        settings.update({f"{name}_configs": {} for name in (*REFUSED, "a_sync", "recompute")})
        settings.update(build_strategy=BuildStrategy(), execution_strategy=ExecutionStrategy())

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self) or (name in REFUSED and value):
            refuse(f"DistributedStrategy.{name}", "only plain data parallelism runs in this fleet")
        vars(self)[name] = value

    def _for_workers(self) -> collective.DistributedStrategy:
        legacy, settings = collective.DistributedStrategy(), vars(self)
        build = settings["build_strategy"]
        if build.gradient_scale_strategy is not legacy.gradient_scale_strategy:
            refuse("gradient_scale_strategy", "this fleet always averages the gradients")
        legacy.sync_batch_norm = settings["sync_batch_norm"] or build.sync_batch_norm
        return legacy

    def _for_servers(self) -> DistributeTranspilerConfig:
        config = DistributeTranspilerConfig()
        config.sync_mode = not vars(self)["a_sync"]
        config.geo_sgd_mode = (
            not config.sync_mode and vars(self)["a_sync_configs"].get("k_steps", 0) > 0
        )
        return config
