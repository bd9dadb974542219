"""Threads, signal handlers and forked children all see a whole Scope."""

import contextlib
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import fluid_compat
from fluid_compat import fluid
from fluid_compat.runtime import compiling

L = fluid.layers
NAMES = "abc"


@pytest.fixture(params=["whole", "op"])
def counting(request, exe, monkeypatch):
    """A step that adds 1 to each of three weights, and a program that reads them."""
    monkeypatch.setenv("FLUID_COMPAT_TIER", request.param)
    zeros = fluid.initializer.Constant(0)
    weights = [
        L.create_parameter([64, 64], "float32", name, default_initializer=zeros) for name in NAMES
    ]
    total = L.sums([L.reduce_sum(weight) for weight in weights])
    main, scope = fluid.default_main_program(), fluid.global_scope()
    test = main.clone(for_test=True)
    fluid.optimizer.SGD(1.0).minimize(-total)
    exe.run(fluid.default_startup_program())
    return lambda: exe.run(main, scope=scope), lambda: exe.run(test, None, list(NAMES), scope=scope)


def weight(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def saved(exe, folder):
    fluid.io.save_params(exe, folder)
    return list(fluid_compat.load_weights(folder).values())


def test_a_thread_reads_and_saves_the_weights_of_one_step(counting, exe, tmp_path):
    step, read = counting
    done, steps = threading.Event(), []

    def train():
        while not done.is_set():
            steps.append(step())

    (trainer := threading.Thread(target=train)).start()
    try:
        seen = [
            np.unique(each)
            for _ in range(25)
            for each in (read(), saved(exe, tmp_path), weight("a"))
        ]
    finally:
        done.set()
        trainer.join()
    assert {len(each) for each in seen} == {1} and seen[0] < seen[-1]
    assert np.unique(read()) == len(steps)


def test_threads_that_train_lose_no_step(counting):
    step, read = counting
    threads = [threading.Thread(target=lambda: [step() for _ in range(40)]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert np.unique(read()) == 120


@contextlib.contextmanager
def handling(number, handler):
    outer = signal.signal(number, handler)
    try:
        yield
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, outer)


@pytest.mark.parametrize("counting", ["whole"], indirect=True)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_during_the_call_waits_for_the_new_weights(
    counting, number, exe, tmp_path, monkeypatch
):
    step, _ = counting
    compile_with, seen = compiling.compile_with, []

    class WithASignal:
        def __init__(self, *given):
            self.compiled = compile_with(*given)

        def __getattr__(self, name):
            return getattr(self.compiled, name)

        def __call__(self, *given):
            return (self.compiled(*given), signal.raise_signal(number))[0]

    def save_and_exit(*_):
        seen.append(np.unique(saved(exe, tmp_path)))
        sys.exit()

    monkeypatch.setattr(compiling, "compile_with", WithASignal)
    with handling(number, save_and_exit):
        for _ in range(2):
            with pytest.raises(SystemExit):
                step()
    assert seen == [1, 2]


def test_a_handler_may_train_while_the_weights_are_being_saved(
    counting, exe, tmp_path, monkeypatch
):
    step, read = counting
    step()
    write = fluid_compat.formats.tensors.write
    monkeypatch.setattr(
        fluid_compat.formats.tensors, "write", lambda *given: (step(), write(*given))
    )
    assert np.unique(saved(exe, tmp_path)) == 1 and np.unique(read()) == 4


def test_a_step_can_be_fed_a_tensor_that_it_updates(exe, monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    w = L.create_parameter([2], "float32", "w", default_initializer=fluid.initializer.Constant(8))
    fluid.optimizer.SGD(0.5).minimize(L.reduce_sum(w * fluid.data("x", [2])))
    exe.run(fluid.default_startup_program())
    for _ in range(3):
        exe.run(feed={"x": fluid.global_scope().find_var("w").get_tensor()})
    assert weight("w").tolist() == [1, 1]


FORKING = """
import multiprocessing, numpy as np, paddle, paddle.fluid as fluid
L = fluid.layers
x = fluid.data("x", [None, 1], lod_level=1)
w = L.create_parameter([1], "float32", "w", default_initializer=fluid.initializer.Constant(8))
doubled = x.block.create_var(name="d", shape=[-1, 1], dtype="float32")
L.py_func(lambda t: 2 * np.array(t), L.sequence_pool(x, "sum"), doubled)
loss = L.reduce_sum(doubled * w)
for _ in range(300):  # a graph deeper than Python's stack
    loss = loss * 1
fluid.optimizer.SGD(0.5).minimize(loss)
exe = fluid.Executor(fluid.CPUPlace())
exe.run(fluid.default_startup_program())
tensor = fluid.global_scope().find_var("w").get_tensor()

def step(rows):
    fed = fluid.create_lod_tensor(np.ones((rows, 1), "f"), [[rows]], exe.place)
    return exe.run(feed={"x": fed}, fetch_list=[loss])[0].item()

def error_of(call):
    try:
        call()
    except Exception as error:
        return str(error)

def child(_):
    found = [step(2), np.array(tensor).item()]
    tensor.set(np.array([1], "f"), exe.place)
    found.append(step(3))
    assert "feed 'x' is missing" in error_of(lambda: exe.run(fetch_list=[loss]))
    assert "get_context('spawn')" in error_of(lambda: paddle.to_tensor([1.0]) + 1)
    return found

step(1)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(child, [0]).get(200), np.array(tensor).item())
"""


def test_a_forked_child_trains_on_its_own_copy_of_the_scope(tmp_path):
    (tmp_path / "forking.py").write_text(FORKING)
    command = [sys.executable, "-m", "fluid_compat", "run", tmp_path / "forking.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "[28.0, 5.0, 6.0] 7.0\n", done.stderr
