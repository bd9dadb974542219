"""A training script for the tests of jobs. Alone, it trains on the workers' joined batches."""

import argparse
import os
import signal

import numpy as np
import paddle.fluid as fluid
from paddle.fluid.incubate.fleet.base import role_maker
from paddle.fluid.incubate.fleet.collective import DistributedStrategy, TrainStatus
from paddle.fluid.incubate.fleet.collective import fleet as collective_fleet
from paddle.fluid.incubate.fleet.parameter_server import distribute_transpiler

L = fluid.layers
HEIGHT, BATCH = 23, 12
OPTIMIZERS = {
    "adam": lambda: fluid.optimizer.Adam(0.05, lazy_mode=True),
    "decayed": lambda: fluid.optimizer.Momentum(
        L.exponential_decay(0.5, 1, 0.8), 0.9, regularization=fluid.regularizer.L2Decay(0.01)
    ),
    "clipped": lambda: fluid.optimizer.Adagrad(
        0.1, grad_clip=fluid.clip.GradientClipByGlobalNorm(0.05)
    ),
    "sgd": lambda: fluid.optimizer.SGD(0.5),
}


def network(options):
    words, labels = fluid.data("words", [None, 1], "int64", 1), fluid.data("labels", [None, 1])
    tags = fluid.data("tags", [None], "int64")
    rows = L.embedding(words, [HEIGHT, 4], True, True, padding_idx=3, param_attr="sharded")
    features = [
        L.sequence_pool(rows, "sum"),
        fluid.embedding(tags, [HEIGHT, 4], True, True, param_attr="sharded"),
        fluid.embedding(tags, [HEIGHT, 4], True, param_attr="replicated"),
    ]
    hidden = L.fc(L.concat(features, 1), 3, param_attr="dense", bias_attr=False)
    hidden = L.batch_norm(hidden) if options.norm else hidden
    return L.mean(L.square_error_cost(L.fc(L.tanh(hidden), 1), labels))


def batch(step, index=0, workers=1):
    random = np.random.RandomState(step)
    # The first worker's sentences are long, so that the workers' sparse gradients differ in size.
    lengths = [30, 9, *random.randint(1, 4, BATCH - 2)]
    words = [random.randint(0, HEIGHT, (length, 1)) for length in lengths]
    tags, labels = random.randint(0, HEIGHT, BATCH), random.randn(BATCH, 1).astype("float32")
    own = slice(BATCH * index // workers, BATCH * (index + 1) // workers)
    words = fluid.create_lod_tensor(np.concatenate(words[own]), [lengths[own]], fluid.CPUPlace())
    return {"words": words, "tags": tags[own], "labels": labels[own]}


def with_servers(options, optimizer, loss):
    fleet = distribute_transpiler.fleet
    fleet.init(role_maker.PaddleCloudRoleMaker())
    strategy = distribute_transpiler.StrategyFactory.create_sync_strategy()
    fleet.distributed_optimizer(optimizer, strategy).minimize(loss)
    if fleet.is_server():
        fleet.init_server(options.load)
        return fleet.run_server()
    options.load = None
    fleet.init_worker()
    return fleet.main_program


def transpiled_for_servers(exe, index, workers):
    transpiler = fluid.DistributeTranspiler()
    transpiler.transpile(
        index, pservers=os.environ["PADDLE_PSERVERS_IP_PORT_LIST"], trainers=workers
    )
    if os.environ["TRAINING_ROLE"] == "TRAINER":
        return transpiler.get_trainer_program()
    endpoint = "{POD_IP}:{PADDLE_PORT}".format(**os.environ)
    program, startup = transpiler.get_pserver_programs(endpoint)
    exe.run(startup)
    exe.run(program)
    return None


def distributed(options, loss, exe, index, workers):
    """The program that this process trains with; None for a server, once the job is over."""
    optimizer, main = OPTIMIZERS[options.optimizer](), fluid.default_main_program()
    if options.api in ("collective", "local_sgd"):
        collective_fleet.init(role_maker.PaddleCloudRoleMaker(is_collective=True))
        strategy = DistributedStrategy()
        strategy.use_local_sgd, strategy.sync_batch_norm = options.api == "local_sgd", options.norm
        collective_fleet.distributed_optimizer(optimizer, strategy).minimize(loss)
        return collective_fleet.main_program
    if options.api == "2.x":
        from paddle.distributed import fleet

        fleet.init(is_collective=True)
        fleet.distributed_optimizer(optimizer, fleet.DistributedStrategy()).minimize(loss)
        return main
    if options.api == "servers":
        return with_servers(options, optimizer, loss)
    optimizer.minimize(loss)
    if options.api == "transpiler":
        return transpiled_for_servers(exe, index, workers)
    if options.api == "nccl2":
        exe.run(fluid.default_startup_program())  # before the job is described
        config = fluid.DistributeTranspilerConfig()
        config.mode = "nccl2"
        endpoints = os.environ["PADDLE_TRAINER_ENDPOINTS"]
        fluid.DistributeTranspiler(config).transpile(index, trainers=endpoints)
        strategy = fluid.BuildStrategy()
        strategy.num_trainers, strategy.trainer_id = workers, index
        return fluid.CompiledProgram(main).with_data_parallel(loss.name, strategy)
    return main


def meet_fate(options):
    if options.fate == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if options.fate == "raises":
        raise RuntimeError("a bug in the script")
    raise SystemExit


def main(arguments=None):
    parser = argparse.ArgumentParser()
    for name in ("api", "folder"):
        parser.add_argument(name)
    for name, default in {"optimizer": "adam", "load": None, "fate": None, "saver": "all"}.items():
        parser.add_argument("--" + name, default=default)
    for name, default in {"first": 0, "last": 3, "victim": 1, "seed": 5}.items():
        parser.add_argument("--" + name, type=int, default=default)
    parser.add_argument("--norm", action="store_true")
    options = parser.parse_args(arguments)
    index = int(os.environ.get("PADDLE_TRAINER_ID", 0))
    workers = int(os.environ.get("PADDLE_TRAINERS_NUM", 1))
    fluid.default_startup_program().random_seed = options.seed
    loss, exe = network(options), fluid.Executor(fluid.CPUPlace())
    test = fluid.default_main_program().clone(for_test=True)
    program = distributed(options, loss, exe, index, workers)
    if program is None:
        return
    if options.api != "nccl2":
        exe.run(fluid.default_startup_program())
    if options.load and index == 0:
        fluid.io.load_persistables(exe, options.load)
    losses = []
    for step in range(options.first, options.last):
        losses.append(exe.run(program, batch(step, index, workers), [loss])[0].mean())
        if options.saver in ("all", str(index)):
            fluid.io.save_persistables(exe, os.path.join(options.folder, "checkpoint"))
        if options.fate and index == options.victim:
            meet_fate(options)
    found = {
        "losses": losses,
        "dense": np.array(fluid.global_scope().find_var("dense").get_tensor()),
    }
    if index == workers - 1:  # one worker alone, while the others end
        found["test"] = exe.run(test, batch(99), [loss])[0]
    shard = fluid.global_scope().find_var("sharded@SHARD")
    found["rows"] = shard.get_tensor().shape()[0] if shard else HEIGHT
    if options.api == "collective":
        collective_fleet.save_check_point(
            exe, os.path.join(options.folder, "epochs"), TrainStatus(4)
        )
        found["indices"] = collective_fleet._role_maker.all_gather(index)
    np.savez(os.path.join(options.folder, f"worker{index}"), **found)
    exe.close()


if __name__ == "__main__":
    main()
