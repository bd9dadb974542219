"""Jobs of real processes on this machine, with JAX's CPU collectives."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fluid_compat
from fluid_compat import fluid
from fluid_compat.paddle.distributed import launch, launch_ps
from fluid_compat.paddle.distributed._processes import free_ports
from tests.parallel.training import RUN, TRAINER, alone, assert_as_alone, assert_same_checkpoint

slow = pytest.mark.slow


def job(*arguments, workers=2, servers=0, script=TRAINER, prefix=(), **variables):
    """Each process's exit status and output, servers first. No launcher ends any of them."""
    if servers:
        members, _ = launch_ps.plan([f"--worker_num={workers}", f"--server_num={servers}", script])
    else:
        members, _ = launch.plan([f"--nproc_per_node={workers}", script])
    command = [*prefix, *RUN, script, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    children = [
        subprocess.Popen(command, env=os.environ | member.variables | variables, **pipes)
        for member in members
    ]
    try:
        outputs = [child.communicate(timeout=400)[0] for child in children]
    finally:
        for child in children:
            child.kill()
    return [child.returncode for child in children], outputs


def succeeds(*arguments, **options):
    codes, outputs = job(*arguments, **options)
    assert not any(codes), "\n".join(outputs)
    return outputs


def test_two_workers_match_one_process_with_dense_and_sharded_weights(tmp_path):
    succeeds("collective", tmp_path)
    first, second = assert_as_alone(tmp_path, alone(tmp_path))
    assert (first["rows"], second["rows"], second["indices"].tolist()) == (11, 12, [0, 1])
    # Both workers asked for this checkpoint, and each that wrote it would have added one.
    assert os.listdir(tmp_path / "epochs") == ["__paddle_fleet_checkpoint__.0"]


@slow
@pytest.mark.parametrize(
    ("api", "arguments", "options"),
    [
        ("collective", ["--norm", "--optimizer=sgd"], {"CPU_NUM": "2"}),
        (
            "nccl2",
            ["--optimizer=decayed", "--saver=1"],
            {"CPU_NUM": "2", "JAX_NUM_CPU_DEVICES": "2"},
        ),
        ("2.x", ["--optimizer=clipped"], {}),
        ("local_sgd", ["--optimizer=sgd"], {}),
        ("transpiler", ["--optimizer=decayed", "--saver=0"], {"servers": 2}),
    ],
)
def test_every_kind_of_job_matches_one_process(api, arguments, options, tmp_path):
    succeeds(api, tmp_path, *arguments, **options)
    got = assert_as_alone(tmp_path, alone(tmp_path, *arguments, "--saver=all"))
    assert got[0]["rows"] == (23 if api == "local_sgd" else 11)


@slow
@pytest.mark.parametrize("resumed", [{"workers": 3}, {"workers": 2, "servers": 1}])
def test_a_checkpoint_resumes_on_other_workers(resumed, tmp_path):
    """Only worker 0 loads it, or only the server. The new start-up programs are unseeded."""
    (before := tmp_path / "before").mkdir()
    succeeds("collective", before, "--last=1")
    api = "servers" if "servers" in resumed else "collective"
    succeeds(api, tmp_path, "--first=1", "--seed=0", "--load", before / "checkpoint", **resumed)
    assert_as_alone(tmp_path, alone(tmp_path), resumed["workers"])


@pytest.mark.parametrize(
    ("kind", "feeding", "counts", "share"),
    [
        ("async", "dataset", (0, 3), 1),
        pytest.param("half_async", "loop", (2, 5), 1, marks=slow),
        pytest.param("geo", "dataset", (4, 1, 2), 1 / 3, marks=slow),
    ],
)
def test_every_batch_of_an_asynchronous_job_trains(kind, feeding, counts, share, tmp_path):
    """Each batch adds 1 to its worker's row and to the dense weight. Geo takes the mean."""
    script = str(Path(__file__).with_name("uneven.py"))
    _, *outputs = succeeds(
        kind, feeding, tmp_path, *counts, workers=len(counts), servers=1, script=script
    )
    saved, last = fluid_compat.load_weights(tmp_path / "saved"), feeding == "loop"
    np.testing.assert_allclose(
        saved["table"].ravel(), 2 * share * np.pad(counts, (1, 3 - len(counts))), 1e-5
    )
    for worker, output in enumerate(outputs):
        dense, seen = map(float, output.partition("ended with")[2].split()[:2])
        assert dense == pytest.approx(2 * share * sum(counts) + last)
        assert seen == 2 * counts[worker] + last * worker


@slow
def test_a_loopback_job_listens_on_loopback_whatever_the_machine_is_called(tmp_path):
    """The name is an address that nothing here has, so listening at it would fail."""
    named = ["unshare", "-Ur", "--uts", "sh", "-c", 'hostname 192.0.2.9 && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*named, "true"]).returncode:
        pytest.skip("renaming the machine needs unshare")
    succeeds("collective", tmp_path, prefix=named)
    assert_as_alone(tmp_path, alone(tmp_path))


@slow
def test_unseeded_workers_start_from_the_same_weights(tmp_path):
    succeeds("2.x", tmp_path, "--seed=0", "--last=0")
    first, second = (np.load(tmp_path / f"worker{index}.npz")["dense"] for index in (0, 1))
    assert first.std() > 0.1 and (first == second).all()


@slow
@pytest.mark.parametrize(
    ("fate", "api", "options", "message"),
    [
        ("killed", "collective", {"workers": 3}, r"worker 1 \(127.0.0.1:\d+\) died"),
        ("killed", "servers", {"servers": 1}, "worker 1 died"),
        ("raises", "servers", {"servers": 1}, "worker 1 (has )?failed"),
        ("runs out", "collective", {}, r"worker 1 \(.*\) has finished, or run out of data"),
    ],
)
def test_the_rest_stop_and_name_the_worker(fate, api, options, message, tmp_path):
    codes, outputs = job(api, tmp_path, "--fate", fate, **options)
    victim = 1 + options.get("servers", 0)
    for process in set(range(len(codes))) - {victim}:
        assert codes[process] == 1 and re.search(message, outputs[process]), outputs[process]
    assert_same_checkpoint(tmp_path, alone(tmp_path, "--last=1"))


@slow
def test_the_rest_stop_when_the_coordinator_is_killed(tmp_path):
    codes, outputs = job("collective", tmp_path, "--fate=killed", "--victim=0", "--saver=0")
    assert codes[1] and "the leader task is worker 0" in outputs[1]
    assert re.search(r"leader task was preempted/died|worker 0 \S+ died", outputs[1])


def is_running(process):
    try:
        os.kill(int(process), 0)
    except ProcessLookupError:
        return False
    return True


@slow
def test_a_killed_worker_ends_the_launched_job_cleanly(tmp_path):
    command = [*RUN, "-m", "paddle.distributed.launch", "--selected_gpus=0,1", TRAINER]
    arguments = ["collective", tmp_path, "--fate=killed", "--optimizer=sgd"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=400)
    assert done.returncode == 128 + signal.SIGKILL
    assert re.search(r"worker 1 \(127.0.0.1:\d+\) was killed by signal 9", done.stderr)
    processes = re.findall(r"is process (\d+)", done.stderr)
    assert len(processes) == 2 and not any(map(is_running, processes))
    assert_same_checkpoint(tmp_path, alone(tmp_path, "--last=1", "--optimizer=sgd"))


@slow
def test_a_stopped_launcher_takes_its_workers_and_their_children(tmp_path):
    script = tmp_path / "sleeper.py"
    script.write_text(
        "import os, signal, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "os.fork()\n"
        "os.write(1, b'%d\\n' % os.getpid())\n"
        "time.sleep(300)\n"
    )
    command = [*RUN, "-m", "paddle.distributed.launch", "--nproc_per_node=2", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
        processes = [launcher.stdout.readline().strip() for _ in range(4)]
        assert all(map(is_running, processes))
        launcher.terminate()
        assert launcher.wait(100) == 128 + signal.SIGTERM
        assert launcher.stdout.read() == ""  # it ends once all four have closed it


@slow
def test_launched_servers_exit_with_their_workers(tmp_path):
    command = [
        *RUN,
        "-m",
        "paddle.distributed.launch_ps",
        "--server_num=1",
        TRAINER,
        "servers",
        ".",
    ]
    assert subprocess.run([*command, "--last=1"], cwd=tmp_path, timeout=400).returncode == 0
    assert sorted(os.listdir(tmp_path / "logs")) == ["serverlog.0", "workerlog.0", "workerlog.1"]
    assert_as_alone(tmp_path, alone(tmp_path, "--last=1"))


@slow
def test_collective_ops_run_among_workers(tmp_path):
    script = tmp_path / "ops.py"
    script.write_text(
        "import numpy as np, paddle.distributed, paddle.fluid as fluid\n"
        "from paddle.fluid.layers import collective as c\n"
        "x = fluid.data('x', [2]); x.stop_gradient = False\n"
        "found = [c._c_allreduce(x, reduce_type=r) for r in ('sum', 'prod', 'max', 'min')]\n"
        "found += [c._c_allgather(x, 2), c._c_reducescatter(x, 2), c._c_broadcast(x * 1, 1)]\n"
        "found += fluid.gradients(fluid.layers.square(found[4]), x)\n"
        "feed = {'x': np.float32([[1, 5], [3, 2]][paddle.distributed.get_rank()])}\n"
        "print([v.tolist() for v in fluid.Executor().run(feed=feed, fetch_list=found)])\n"
    )
    for output, share, slope in zip(succeeds(script=str(script)), (4, 7), ([4, 20], [12, 8])):
        expected = [[4, 7], [3, 10], [3, 5], [1, 2], [1, 5, 3, 2], [share], [3, 2], slope]
        assert str([[float(n) for n in row] for row in expected]) in output


CLIPPED_FROM_FILES = """
import multiprocessing, pathlib, sys
import numpy as np, paddle.fluid as fluid
from paddle.fluid.incubate.fleet.base import role_maker as roles
from paddle.fluid.incubate.fleet.parameter_server.distribute_transpiler import fleet

def member(index, role):
    fleet.init(roles.UserDefinedRoleMaker(index, role, 2, [sys.argv[1]]))
    x = fluid.data("x", [None, 1])
    zero = fluid.ParamAttr("w", fluid.initializer.Constant(0))
    loss = fluid.layers.mean(fluid.layers.fc(x, 1, param_attr=zero, bias_attr=False))
    fluid.clip.set_gradient_clip(fluid.clip.GradientClipByValue(2))
    fleet.distributed_optimizer(fluid.optimizer.SGD(1)).minimize(loss)
    if fleet.is_server():
        fleet.init_server()
        return fleet.run_server()
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fleet.startup_program)
    dataset = fluid.DatasetFactory().create_dataset()
    dataset.set_use_var([x])
    dataset.set_batch_size(1)
    dataset.set_filelist(fleet.split_files(["first", "second"]))
    exe.train_from_dataset(fleet.main_program, dataset)
    total = np.zeros(1)
    fleet.all_reduce_worker(np.array([index + 1.0]), total)
    fleet.barrier_worker()
    if fleet.is_first_worker():
        fleet.save_inference_model(exe, "model", ["x"], [loss])
        print("total", total[0])
        fleet.stop_worker()

if __name__ == "__main__":
    members = [(0, roles.Role.SERVER), (0, roles.Role.WORKER), (1, roles.Role.WORKER)]
    children = [multiprocessing.Process(target=member, args=each) for each in members]
    [child.start() for child in children]
    [child.join() for child in children]
    sys.exit(any(child.exitcode for child in children))
"""


@slow
def test_a_script_that_forks_its_own_job_and_clips_on_each_worker(tmp_path):
    for name, text in {
        "s.py": CLIPPED_FROM_FILES,
        "first": "1 1\n1 1\n",
        "second": "1 9\n1 -5\n",
    }.items():
        (tmp_path / name).write_text(text)
    command = [*RUN, "s.py", f"127.0.0.1:{free_ports(1)[0]}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0 and "total 3.0" in done.stdout, done.stderr
    # As Paddle's trainers do, each clips before the mean: (1 + 2) / 2, and then (1 - 2) / 2.
    assert fluid.load_program_state(str(tmp_path / "model"))["w"].tolist() == [[-1]]
