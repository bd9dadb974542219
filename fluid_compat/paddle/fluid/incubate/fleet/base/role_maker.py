"""Role makers tell a process its place in a job."""

import os
from collections.abc import Sequence

from fluid_compat.errors import UnsupportedError, located, user_origin

__all__ = ["PaddleCloudRoleMaker", "Role", "RoleMakerBase", "UserDefinedCollectiveRoleMaker"]


class Role:
    """The kinds of process."""

    WORKER, SERVER = 1, 2


class RoleMakerBase:
    """A worker, its number and the addresses of all workers."""

    def __init__(self, current_id: int = 0, worker_endpoints: Sequence[str] | None = None) -> None:
        self._current_id, self._worker_endpoints = current_id, list(worker_endpoints or ())

    def generate_role(self) -> None:
        """The role is known from the start."""

    def is_worker(self) -> bool:
        """Every process of a collective job is one."""
        return True

    def is_server(self) -> bool:
        """A collective job has none."""
        return False

    def is_first_worker(self) -> bool:
        """Whether this is worker 0."""
        return self._current_id == 0

    def worker_index(self) -> int:
        """This worker's number."""
        return self._current_id

    def worker_num(self) -> int:
        """How many workers the job has."""
        return len(self._worker_endpoints) or 1

    def get_trainer_endpoints(self) -> list[str]:
        """The workers' addresses."""
        return list(self._worker_endpoints)


class UserDefinedCollectiveRoleMaker(RoleMakerBase):
    """A role that the script states."""


class PaddleCloudRoleMaker(RoleMakerBase):
    """A role read from the environment that Paddle's launcher sets."""

    def __init__(self, is_collective: bool = False) -> None:
        if not is_collective:
            message = "is_collective=False is not supported: there are no parameter servers"
            raise UnsupportedError(located(message, user_origin()))
        endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        super().__init__(int(os.environ.get("PADDLE_TRAINER_ID", 0)), [*filter(None, endpoints)])
