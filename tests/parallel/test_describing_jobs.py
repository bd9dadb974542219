"""Roles, strategies, transpilers and launchers, short of starting a process."""

import socket

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import FluidError, FluidWarning, UnsupportedError
from fluid_compat.formats.diagnosis import BadFileError
from fluid_compat.paddle import distributed
from fluid_compat.paddle.distributed import fs_wrapper, launch, launch_ps
from fluid_compat.paddle.fluid.incubate.fleet import collective
from fluid_compat.paddle.fluid.incubate.fleet.base import role_maker
from fluid_compat.paddle.fluid.incubate.fleet.parameter_server import distribute_transpiler, pslib
from fluid_compat.runtime.parallel import job, sharding
from fluid_compat.runtime.parallel.team import Mode, Team, mark_of

L = fluid.layers
SERVERS = ["127.0.0.1:7001", "127.0.0.1:7002"]
WORKERS = ["127.0.0.1:7003", "127.0.0.1:7004", "127.0.0.1:7005"]


@pytest.fixture(autouse=True)
def no_role_afterwards():
    yield
    for fleet in (collective.fleet, distribute_transpiler.fleet):
        fleet.init(role_maker.RoleMakerBase())


def table_loss(**options):
    ids = fluid.data("ids", [None, 1], "int64")
    attr = fluid.ParamAttr("table", options.pop("initializer", None))
    return L.mean(L.embedding(ids, [7, 2], is_distributed=True, param_attr=attr, **options))


def facts(role):
    return role.is_worker(), role.is_server(), role.is_first_worker(), role.worker_index()


@pytest.mark.parametrize("maker", [role_maker.PaddleCloudRoleMaker, role_maker.GeneralRoleMaker])
def test_the_launchers_variables_give_each_process_its_role(maker, monkeypatch):
    members, _ = launch_ps.plan(["--start_port=7001", "--worker_num=2", "train.py"])
    found = []
    for member in members:
        for name, value in member.variables.items():
            monkeypatch.setenv(name, value)
        found.append(facts(role := maker()))
        assert (role.get_pserver_endpoints(), role.server_num(), role.worker_num()) == (
            SERVERS,
            2,
            2,
        )
    servers = [(False, True, False, 0), (False, True, False, 1)]
    assert found == [*servers, (True, False, True, 0), (True, False, False, 1)]
    monkeypatch.delenv("TRAINING_ROLE")
    with pytest.raises(ValueError, match="needs the environment variable TRAINING_ROLE"):
        maker().generate_role()


def test_the_second_machine_numbers_its_workers_after_the_first(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    options = ["--cluster_node_ips=127.0.0.1,127.0.0.2", "--node_ip=127.0.0.2"]
    members, parsed = launch.plan([*options, "--selected_gpus=5,6", "train.py", "--node_ip", "x"])
    assert parsed.training_script_args == ["--node_ip", "x"]
    assert members[1].variables == {
        "FLAGS_selected_gpus": "2",
        "PADDLE_TRAINER_ID": "3",
        "PADDLE_CURRENT_ENDPOINT": "127.0.0.2:6171",
        "PADDLE_TRAINERS_NUM": "4",
        "PADDLE_TRAINER_ENDPOINTS": "127.0.0.1:6170,127.0.0.1:6171,127.0.0.2:6170,127.0.0.2:6171",
    }
    for name, value in members[1].variables.items():
        monkeypatch.setenv(name, value)
    assert (distributed.get_rank(), distributed.get_world_size()) == (3, 4)
    assert fluid.cuda_places() == [fluid.CUDAPlace(2)]
    assert list(fluid.contrib.distributed_batch_reader(lambda: range(11))()) == [3, 7]
    for wrong in (options[:1], ["--selected_gpus=0"], ["--nproc_per_node=0"]):
        with pytest.raises(SystemExit):
            launch.plan([*wrong, "train.py"])


def test_workers_share_the_files_out():
    fleet, shares = collective.fleet, []
    for index in range(3):
        fleet.init(role_maker.UserDefinedCollectiveRoleMaker(index, WORKERS))
        shares.append("".join(fleet.split_files(list("abcdefgh"))))
    assert shares == ["abc", "def", "gh"]
    assert fleet.worker_endpoints(to_string=True) == ",".join(WORKERS)
    assert facts(fleet) == (True, False, False, 2)


def test_bad_roles_and_addresses_are_named():
    with pytest.raises(FluidError, match="worker 3, but the job has 3"):
        role_maker.UserDefinedCollectiveRoleMaker(3, WORKERS)
    with pytest.raises(FluidError, match="an endpoint is host:port"):
        role_maker.UserDefinedRoleMaker(0, role_maker.Role.WORKER, 2, ["localhost"])
    with socket.create_server(("127.0.0.1", 0)) as taken:
        team = Team.of_workers(0, [f":{taken.getsockname()[1]}", ":7004"])
        with pytest.raises(FluidError, match="cannot start at 127.0.0.1:"):
            job.join(team)


@pytest.mark.parametrize("kind", ["sync", "async", "half_async", "geo"])
def test_a_server_gets_the_variables_and_the_mode(kind):
    fleet = distribute_transpiler.fleet
    fleet.init(role_maker.UserDefinedRoleMaker(1, role_maker.Role.SERVER, 3, SERVERS))
    strategy = getattr(distribute_transpiler.StrategyFactory, f"create_{kind}_strategy")()
    optimizer = fleet.distributed_optimizer(fluid.optimizer.Adagrad(0.1), strategy)
    optimizer.minimize(table_loss(is_sparse=True))
    modes = {"sync": "SERVER", "geo": "GEO"}
    assert mark_of(fleet.main_program).mode.name == modes.get(kind, "ASYNC")
    assert (fleet.server_index(), fleet.server_num(), fleet.server_endpoints()) == (1, 2, SERVERS)
    mark = mark_of(fleet.main_program)
    assert (mark.team.process, mark.tables) == (1, {"table": 7, "table_moment_0": 7})
    assert sorted(fleet.main_program.global_block().vars) == ["learning_rate_0", *mark.tables]
    assert not fleet.startup_program.global_block().ops and mark_of(fleet._origin_program) is None


def test_a_strategy_takes_settings_as_dicts():
    strategy = distribute_transpiler.GeoStrategy(5)
    strategy.set_program_config({"min_block_size": 1})
    strategy.set_execute_strategy({"num_threads": 3})
    strategy.set_trainer_runtime_config({"rpc_deadline": "7"})
    strategy.set_build_strategy(build := fluid.BuildStrategy())
    config = strategy.get_program_config()
    assert (config.min_block_size, config.geo_sgd_need_push_nums) == (1, 5)
    assert (strategy.get_execute_strategy().num_threads, strategy.get_build_strategy()) == (
        3,
        build,
    )
    assert strategy.get_trainer_runtime_config().get_communicator_flags()["rpc_deadline"] == "7"
    with pytest.raises(ValueError, match="Did you mean 'num_threads'"):
        strategy.set_execute_strategy({"num_thread": 3})


def test_each_strategy_asks_for_its_own_mode():
    kinds = distribute_transpiler.distributed_strategy
    made = (
        kinds.DistributedStrategy(),
        kinds.SyncStrategy(),
        kinds.AsyncStrategy(),
        kinds.HalfAsyncStrategy(),
    )
    assert [each.get_trainer_runtime_config().mode for each in made] == [None, 0, 1, 2]
    assert [each.get_program_config().sync_mode for each in made] == [True, True, False, False]
    assert kinds.TrainerRuntimeConfig().display({"rpc_deadline": 7}) == "rpc_deadline: 7"


def test_fleet_saves_a_model_to_predict_with(exe, tmp_path):
    loss = table_loss()
    collective.fleet.distributed_optimizer(fluid.optimizer.SGD(0.1)).minimize(loss)
    exe.run(collective.fleet.startup_program)
    collective.fleet.save_inference_model(exe, tmp_path / "one", ["ids"], [loss])
    program = collective.fleet.main_program
    distribute_transpiler.fleet.save_inference_model(
        exe, tmp_path / "two", ["ids"], [loss], program
    )
    distribute_transpiler.fleet.stop_worker()
    for folder in tmp_path.iterdir():
        loaded, feeds, _ = fluid.io.load_inference_model(str(folder), exe)
        types = [op.type for op in loaded.global_block().ops]
        assert feeds == ["ids"] and "lookup_table" in types and "sgd" not in types


def test_transpilers_put_both_programs_in_the_job():
    fluid.optimizer.SGD(0.1).minimize(table_loss(is_sparse=True))
    main, startup = fluid.default_main_program(), fluid.default_startup_program()
    fluid.transpiler.collective.GradAllReduce().transpile(
        startup, main, 2, WORKERS, WORKERS[2], True
    )
    assert (mark_of(main).mode, mark_of(startup).team.index) == (Mode.COLLECTIVE, 2)
    config = fluid.DistributeTranspilerConfig()
    config.mode, config.collective_mode = "collective", "local_sgd"
    fluid.DistributeTranspiler(config).transpile(1, trainers=",".join(WORKERS))
    assert (mark_of(main).mode, mark_of(startup).team.index) == (Mode.LOCAL_SGD, 1)
    geo = fluid.transpiler.geo_sgd_transpiler.GeoSgdTranspiler()
    geo.transpile(2, pservers=SERVERS[0], trainers=2)
    assert mark_of(main).mode is Mode.GEO
    with pytest.raises(FluidError, match="worker 2, but the job has 2"):
        geo.get_trainer_program()
    with pytest.raises(ValueError, match="not among the servers"):
        geo.get_pserver_program(SERVERS[1])


def test_dispatchers():
    variables = [fluid.data(name, [1]) for name in "abcdefgh"]
    turns = fluid.transpiler.RoundRobin(SERVERS)
    assert turns.dispatch(variables[:3]) + turns.dispatch(variables[:1]) == SERVERS * 2
    hashed = fluid.transpiler.HashName(SERVERS).dispatch
    assert hashed(variables[::-1]) == hashed(variables)[::-1] and {*hashed(variables)} == {*SERVERS}


@pytest.mark.parametrize(
    ("is_sparse", "optimizer", "why"),
    [(False, "SGD", "without is_sparse"), (True, "Lamb", "op lamb")],
)
def test_a_table_that_is_needed_whole_is_not_sharded(is_sparse, optimizer, why):
    getattr(fluid.optimizer, optimizer)(0.1).minimize(table_loss(is_sparse=is_sparse))
    with pytest.warns(FluidWarning, match=f"keeps all of 'table'.*{why}"):
        assert sharding.tables_of(fluid.default_main_program(), Team.of_workers(0, WORKERS)) == {}


@pytest.mark.parametrize(
    ("kind", "dtype"), [("Uniform", "float64"), ("TruncatedNormal", "float32")]
)
def test_seeded_shards_are_the_rows_of_the_whole_table(kind, dtype, exe):
    table_loss(initializer=getattr(fluid.initializer, kind)(seed=11), dtype=dtype)
    (whole,), shards = exe.run(fluid.default_startup_program(), fetch_list=["table"]), []
    for index in range(3):
        startup = fluid.default_startup_program().clone()
        sharding.initialise_shards(startup, {"table": 7}, Team.of_workers(index, WORKERS))
        shards += exe.run(startup, fetch_list=["table@SHARD"])
    assert list(map(len, shards)) == [2, 2, 3]
    np.testing.assert_array_equal(np.concatenate(shards), whole)


def test_numbered_checkpoints(exe, tmp_path):
    fleet, fs = collective.fleet, fs_wrapper.LocalFS()
    fleet.distributed_optimizer(fluid.optimizer.SGD(0.1)).minimize(table_loss())
    exe.run(fleet.startup_program)
    assert fleet.load_check_point(exe, tmp_path, 0) is None
    table = fluid.global_scope().find_var("table").get_tensor()
    for epoch in range(11):
        table.set(np.full((7, 2), epoch, "float32"))
        fleet.save_check_point(exe, tmp_path, collective.TrainStatus(epoch), fs=fs)
    fleet.clean_redundant_check_points(tmp_path, checkpoint_num=2)
    exe.run(fleet.startup_program)
    assert fleet.load_check_point(exe, tmp_path, 0).next() == 11 and (np.array(table) == 10).all()
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".10", ".9"]
    status = tmp_path / "__paddle_fleet_checkpoint__.10" / "fleet_train_status"
    assert status.read_text() == '{"epoch_no": 10}'
    status.write_text("{")
    with pytest.raises(BadFileError, match="fleet_train_status' is missing or damaged"):
        fleet.load_check_point(exe, tmp_path, 0)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["use_amp", "forward_recompute"])
def test_fleet_wraps_the_optimizer_as_its_strategy_asks(option, exe, monkeypatch):
    monkeypatch.setenv("CPU_NUM", "2")
    half = fluid.ParamAttr("w", fluid.initializer.Constant(0.5))
    hidden = L.square(L.fc(fluid.data("x", [None, 1]), 1, param_attr=half, bias_attr=False))
    strategy = collective.DistributedStrategy()
    vars(strategy).update({option: True}, recompute_checkpoints=[hidden], amp_loss_scaling=8)
    collective.fleet.distributed_optimizer(fluid.optimizer.SGD(0.1), strategy).minimize(
        L.mean(hidden)
    )
    types = [op.type for op in fluid.default_main_program().global_block().ops]
    assert "cast" in types if option == "use_amp" else types.count("mul") == 2
    exe.run(collective.fleet.startup_program)
    (weights,) = exe.run(collective.fleet.main_program, {"x": np.float32([[1], [2]])}, ["w"])
    np.testing.assert_allclose(weights, [[0.5 - 0.1 * (1 + 4) / 2]] * 2, rtol=1e-3)


def test_what_we_lack_is_refused_by_name():
    strategy = collective.DistributedStrategy()
    strategy.use_dist_fc = True
    wrapped = collective.fleet.distributed_optimizer(fluid.optimizer.SGD(0.1), strategy)
    for name, use in {
        "DGCMomentumOptimizer": lambda: fluid.optimizer.DGCMomentumOptimizer(0.1, 0.9, 0),
        "PipelineOptimizer": lambda: fluid.optimizer.PipelineOptimizer(wrapped),
        "MPISymetricRoleMaker": role_maker.MPISymetricRoleMaker,
        "pslib's fleet.init": pslib.fleet.init,
        "use_dist_fc": lambda: wrapped.minimize(table_loss()),
        "DistributedStrategy.dgc": lambda: setattr(
            distributed.fleet.DistributedStrategy(), "dgc", 1
        ),
    }.items():
        with pytest.raises(UnsupportedError, match=f"{name} is not supported"):
            use()
