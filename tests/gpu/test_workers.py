"""Which GPU each process of a job gets, and what the workers share."""

import types

import numpy as np
import pytest

from fluid_compat.paddle.distributed import launch, launch_ps
from fluid_compat.runtime import cuda, disk_cache

TRAINER = """
import os, sys
import numpy as np, paddle.fluid as fluid
from paddle.fluid.incubate.fleet.base import role_maker
if "TRAINING_ROLE" in os.environ:
    from paddle.fluid.incubate.fleet.parameter_server.distribute_transpiler import fleet
    fleet.init(role_maker.PaddleCloudRoleMaker())
    options = fluid.DistributeTranspilerConfig()
else:
    from paddle.fluid.incubate.fleet.collective import DistributedStrategy, fleet
    fleet.init(role_maker.PaddleCloudRoleMaker(is_collective=True))
    options = DistributedStrategy()
weight = fluid.ParamAttr("w", fluid.initializer.Constant(0))
loss = fluid.layers.mean(fluid.layers.fc(fluid.data("x", [None, 1]), 1, 1, weight, False))
fleet.distributed_optimizer(fluid.optimizer.SGD(1.0), options).minimize(loss)
if fleet.is_server():
    fleet.init_server(), fleet.run_server(), sys.exit()
exe, rank = fluid.Executor(fluid.cuda_places()[0]), fleet.worker_index()
exe.run(fluid.default_startup_program())
exe.run(fleet.main_program, {"x": np.full((1, 1), 1 + 2 * rank, "float32")}, [loss])
tensor = fluid.global_scope().find_var("w").get_tensor()
open(f"result{rank}", "w").write(f"{np.array(tensor).item()} {tensor._place().is_gpu_place()}")
exe.close()
"""
# Joining the job gives each worker's GPU an id of its own. The second worker waits for the first.
IN_TURN = """
import os, time
import jax, numpy as np, paddle.fluid as fluid
from fluid_compat.runtime.parallel import job, team
rank = job.join(team.current_team()).team.index
out = fluid.layers.softmax(fluid.data("x", [2]) * 3)
exe = fluid.Executor(fluid.cuda_places()[0])
while rank and not os.path.exists("result0"):
    time.sleep(0.1)
(found,) = exe.run(feed={"x": np.float32([0, 1])}, fetch_list=[out])
open(f"result{rank}", "w").write(f"{jax.local_devices()[0].id} {found[1]}")
"""


def chosen(members, name):
    return [member.variables.get(name) for member in members]


@pytest.mark.parametrize("gpus, expected", [(1, "000"), (2, "010"), (4, "012")])
def test_collective_workers_get_only_gpus_that_exist(monkeypatch, gpus, expected):
    monkeypatch.setattr(launch, "visible_gpus", lambda: gpus)
    members, _ = launch.plan(["--nproc_per_node=3", "train.py"])
    assert chosen(members, "FLAGS_selected_gpus") == list(expected)


@pytest.mark.parametrize("visible, expected", [(None, "010"), ("5, 7", "575")])
def test_workers_with_servers_take_the_gpus_in_turn(monkeypatch, visible, expected):
    monkeypatch.setattr(launch_ps, "visible_gpus", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    members, _ = launch_ps.plan(["--server_num=1", "--worker_num=3", "train.py"])
    assert chosen(members, "CUDA_VISIBLE_DEVICES") == [None, *expected]
    assert chosen(members, "JAX_PLATFORMS") == ["cpu", None, None, None]


def test_a_cache_entry_is_for_a_kind_of_gpu_and_a_version_of_cudnn(monkeypatch):
    def target(number, kind, cudnn):
        monkeypatch.setattr(cuda, "cudnn_version", lambda: cudnn)
        client = types.SimpleNamespace(platform_version="cuda 13000")
        facts = {"id": number, "platform": "gpu", "device_kind": kind, "client": client}
        return disk_cache._target(types.SimpleNamespace(**facts))

    assert target(0, "H100", 91000) == target(3, "H100", 91000)
    assert target(0, "H100", 91000) not in (target(0, "H100", 91200), target(0, "A100", 91000))


def test_the_version_of_cudnn_is_known(gpu):
    assert cuda.cudnn_version() // 10_000 == 9


@pytest.mark.parametrize(
    "launcher", [("launch", "--nproc_per_node=2"), ("launch_ps", "--server_num=1")], ids=str
)
def test_two_workers_train_however_many_gpus_there_are(gpu, script, tmp_path, launcher):
    done = script(TRAINER, "-m", f"paddle.distributed.{launcher[0]}", launcher[1])
    assert done.returncode == 0, done.stderr
    # Their gradients are 1 and 3.
    assert [(tmp_path / f"result{rank}").read_text() for rank in (0, 1)] == ["-2.0 True"] * 2


def test_a_worker_loads_what_another_has_compiled(gpu, script, tmp_path):
    launcher = "--explain", "-m", "paddle.distributed.launch", "--nproc_per_node=2"
    done = script(IN_TURN, *launcher, FLUID_COMPAT_CACHE=str(tmp_path / "cache"))
    assert (done.stderr.count("compiled in"), done.stderr.count("from the cache")) == (1, 1), done
    results = [np.loadtxt(tmp_path / f"result{rank}") for rank in (0, 1)]
    assert results[0][0] != results[1][0]
    np.testing.assert_allclose([each[1] for each in results], 1 / (1 + np.exp(-3)), rtol=1e-6)
