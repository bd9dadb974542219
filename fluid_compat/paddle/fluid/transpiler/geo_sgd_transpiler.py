"""The transpiler of geo-SGD."""

from __future__ import annotations

import copy
from typing import Any

from ....graph import Program
from .distribute_transpiler import DistributeTranspiler


class GeoSgdTranspiler(DistributeTranspiler):
    """A DistributeTranspiler for scripts that ask for geo-SGD."""

    def transpile(
        self,
        trainer_id: int,
        program: Program | None = None,
        pservers: str = "127.0.0.1:6174",
        trainers: Any = 1,
        sync_mode: bool = False,
        startup_program: Program | None = None,
        current_endpoint: str = "127.0.0.1:6174",
    ) -> None:
        """As `DistributeTranspiler.transpile`."""
        self.config = copy.copy(self.config)
        self.config.geo_sgd_mode = True
        super().transpile(trainer_id, program, pservers, trainers, False, startup_program)
