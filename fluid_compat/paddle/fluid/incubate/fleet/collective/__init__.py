"""Collective `fleet`. With one worker there is nothing to exchange, so programs run as built."""

from collections.abc import Sequence
from typing import Any

from fluid_compat.errors import UnsupportedError, located, user_origin
from fluid_compat.graph import Program, default_startup_program
from fluid_compat.paddle.fluid import io
from fluid_compat.paddle.fluid.compiler import BuildStrategy, ExecutionStrategy
from fluid_compat.paddle.fluid.incubate.fleet.base.role_maker import RoleMakerBase

# Of a strategy's options, only these change what one worker computes.
_REFUSED_OPTIONS = ("use_amp", "use_dist_fc")


class DistributedStrategy(BuildStrategy):
    """How workers exchange gradients."""

    def __init__(self) -> None:
        super().__init__()
        vars(self).update(
            mode="nccl2",
            collective_mode=None,
            use_local_sgd=False,
            use_dist_fc=False,
            dist_fc_config=None,
            forward_recompute=False,
            recompute_checkpoints=[],
            use_amp=False,
            amp_loss_scaling=32768,
            exec_strategy=ExecutionStrategy(),
        )


class CollectiveOptimizer:
    """An optimizer that also tells `fleet` which programs it worked on."""

    def __init__(self, optimizer: Any, strategy: DistributedStrategy | None = None) -> None:
        self._optimizer, self._strategy = optimizer, strategy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._optimizer, name)

    def minimize(
        self,
        loss: Any,
        startup_program: Program | None = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> Any:
        """Append the gradients and updates, as the wrapped optimizer does."""
        for option in _REFUSED_OPTIONS:
            if getattr(self._strategy, option, False):
                message = f"DistributedStrategy.{option} is not supported"
                raise UnsupportedError(located(message, user_origin()))
        result = self._optimizer.minimize(loss, startup_program, parameter_list, no_grad_set)
        fleet.main_program = fleet._origin_program = loss.block.program
        fleet.startup_program = startup_program or default_startup_program()
        return result


class Collective(RoleMakerBase):
    """The job, as this process sees it."""

    main_program: Program | None = None
    startup_program: Program | None = None
    _origin_program: Program | None = None

    def init(self, role_maker: RoleMakerBase | None = None) -> None:
        """Join the job that a role maker describes."""
        role = role_maker or RoleMakerBase()
        if role.worker_num() > 1:
            message = f"fleet supports one worker, but the job has {role.worker_num()}"
            raise UnsupportedError(located(message, user_origin()))
        super().__init__(role.worker_index(), role.get_trainer_endpoints())

    def worker_endpoints(self, to_string: bool = False) -> list[str] | str:
        """The workers' addresses, as a list or joined by commas."""
        return ",".join(self._worker_endpoints) if to_string else self.get_trainer_endpoints()

    def split_files(self, files: Sequence[str]) -> list[str]:
        """This worker's share of the files."""
        return list(files)

    def barrier_worker(self) -> None:
        """There is no other worker to wait for."""

    init_worker = stop_worker = barrier_worker

    def distributed_optimizer(
        self, optimizer: Any, strategy: DistributedStrategy | None = None
    ) -> CollectiveOptimizer:
        """Wrap an optimizer for the job."""
        return CollectiveOptimizer(optimizer, strategy)

    def save_inference_model(
        self,
        executor: Any,
        dirname: Any,
        feeded_var_names: Any = None,
        target_vars: Any = None,
        main_program: Any = None,
        export_for_deployment: bool = True,
    ) -> None:
        """`fluid.io.save_inference_model`, by default for the job's program."""
        io.save_inference_model(
            dirname,
            feeded_var_names,
            target_vars,
            executor,
            main_program or self._origin_program,
            export_for_deployment=export_for_deployment,
        )

    def save_persistables(
        self, executor: Any, dirname: Any, main_program: Any = None, filename: Any = None
    ) -> None:
        """`fluid.io.save_persistables`, by default for the job's program."""
        io.save_persistables(executor, dirname, main_program or self._origin_program, filename)


fleet = Collective()
