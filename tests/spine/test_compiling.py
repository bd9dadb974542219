"""The compile cache, sharing code, and the profiler."""

import json
import os
import re

import jax
import numpy as np
import pytest

import fluid_compat
from fluid_compat import fluid
from fluid_compat.errors import FluidWarning, OpError
from fluid_compat.runtime import compiling, disk_cache
from fluid_compat.runtime.shapes import policy
from fluid_compat.runtime.step import Step

L = fluid.layers
IDS = np.array([[0], [2]])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FLUID_COMPAT_TIER", "whole")
    monkeypatch.setattr(disk_cache, "SHORTEST_COMPILE_SECONDS", 0)
    return tmp_path / "cache"


def launch(exe, factor=2.0, ids=IDS):
    """Build and train a program from nothing, as a new process would."""
    compiling.forget()
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        ones = fluid.initializer.Constant(1.0)
        loss = L.mean(L.embedding(fluid.data("ids", [None, 1], "int64"), [3, 2], param_attr=ones))
        fluid.optimizer.SGD(1.0).minimize(loss * factor)
        exe.run(fluid.default_startup_program())
        return [exe.run(feed={"ids": ids}, fetch_list=[loss])[0][0] for _ in range(2)]


def test_a_second_launch_compiles_nothing_and_still_checks(exe, cache, compiles):
    assert launch(exe) == launch(exe) == [1, 0.5] and len(compiles) == 1
    with pytest.raises(OpError, match="id 4 is out of range"):
        launch(exe, ids=IDS * 2)
    assert len(compiles) == 1
    assert launch(exe, factor=4.0) == [1, 0] and len(compiles) == 2


def test_a_loaded_step_leaves_ordinary_arrays(exe, cache, compiles):
    counter = L.autoincreased_step_counter()
    exe.run(fluid.default_startup_program())
    for _ in range(2):
        compiling.forget()
        exe.run(fluid.default_main_program().clone())
    value = fluid.global_scope().find_var(counter.name).get_tensor().value
    assert len(compiles) == 1
    with jax.enable_x64(True):
        assert jax.typeof(value) == jax.typeof(np.zeros(1, "int64"))


def test_a_dynamic_rnn_is_cached_with_its_cell(exe, cache, compiles):
    def running_sums(factor):
        compiling.forget()
        with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard():
            rnn, x = L.DynamicRNN(), fluid.data("x", [None, 1], lod_level=1)
            with rnn.block():
                word, total = rnn.step_input(x), rnn.memory(shape=[1])
                rnn.update_memory(total, new := total + L.scale(word, factor))
                rnn.output(new)
            feed = {"x": fluid.create_lod_tensor(np.ones((3, 1), "float32"), [[1, 2]], None)}
            return np.ravel(exe.run(None, feed, [rnn()], return_numpy=False)[0]).tolist()

    assert running_sums(1.0) == [1, 1, 2]
    compiles.clear()
    assert running_sums(1.0) == [1, 1, 2] and not compiles
    assert running_sums(3.0) == [3, 3, 6] and len(compiles) == 1


@pytest.mark.parametrize("harm", ["cut", "flipped", "shared"])
def test_a_damaged_or_unsafe_entry_is_compiled_again(exe, cache, compiles, harm):
    launch(exe)
    (entry,) = cache.iterdir()
    data = entry.read_bytes()
    entry.write_bytes({"cut": data[:500], "flipped": data[:-9] + b"x" * 9, "shared": data}[harm])
    entry.chmod(0o666 if harm == "shared" else 0o600)
    assert launch(exe) == launch(exe) == [1, 0.5] and len(compiles) == 2


def test_a_cache_that_cannot_be_written_is_harmless(exe, cache):
    cache.write_text("a file, where the folder should be")
    assert launch(exe) == [1, 0.5]


def test_the_cache_drops_what_was_used_longest_ago(exe, cache, monkeypatch):
    cache.mkdir()
    old, foreign = cache / f"old{disk_cache.SUFFIX}", cache / "notes.txt"
    for path in (old, foreign):
        path.write_bytes(bytes(2**20))
        os.utime(path, (0, 0))
    monkeypatch.setattr(disk_cache, "LARGEST_TOTAL", 2**20)
    launch(exe)
    assert not old.exists() and foreign.exists() and len(list(cache.iterdir())) == 2


def test_a_users_own_op_is_never_cached(exe, cache):
    for factor in (2, 3):
        fluid_compat.register_op("mine", replace=True)(lambda x, factor=factor: x * factor)
        with fluid.program_guard(fluid.Program()):
            out = fluid.layer_helper.apply_op("mine", {"X": L.ones([1], "float32")})
            assert exe.run(fetch_list=[out])[0] == factor
    assert not cache.exists()


def test_equal_programs_share_their_code(exe, compiles):
    out = L.tanh(fluid.data("x", [2]))
    clones = [fluid.default_main_program().clone() for _ in range(3)]
    results = [exe.run(each, {"x": np.zeros(2, "float32")}, [out])[0].tolist() for each in clones]
    assert results == [[0, 0]] * 3 and len(compiles) == 1


def test_compiled_code_is_bounded(exe, monkeypatch, compiles):
    monkeypatch.setattr(policy, "MOST_COMPILED", 2)
    out = fluid.data("x", [None]) * 2
    for size in (4, 2, 4, 3, 4, 2):
        exe.run(None, {"x": np.ones(size, "float32")}, [out])
    assert len(compiles) == 4


def test_the_profiler_times_each_op_and_line(exe, tmp_path, capsys):
    counter = L.autoincreased_step_counter()
    out = L.tanh(fluid.data("x", [None]))
    exe.run(fluid.default_startup_program())
    with fluid.profiler.profiler("All", "total", tmp_path / "trace.json"):
        results = [exe.run(None, {"x": [1.0]}, [counter, out]) for _ in range(3)]
    assert [int(count[0]) for count, _ in results] == [1, 2, 3]
    (row,) = [line.split() for line in capsys.readouterr().out.splitlines() if line[:4] == "tanh"]
    assert (row[1], row[-1]) == ("3", f"{__file__}:{out.op.origin.line}")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == ["increment", "tanh"] * 3


def test_the_switch_of_bugs_reaches_the_compile_cache(exe, monkeypatch, cache):
    ones = fluid.ParamAttr("table", fluid.initializer.Constant(1.0))
    rows = L.embedding(fluid.data("ids", [None, 1], "int64"), [6, 1], True, param_attr=ones)
    fluid.optimizer.Momentum(1.0, 0.0).minimize(L.reduce_sum(rows))

    def trained_rows():
        exe.run(fluid.default_startup_program())
        program = fluid.default_main_program().clone()
        (table,) = exe.run(program, {"ids": np.array([[1], [5], [4]])}, ["table"])
        return np.flatnonzero(table != 1).tolist()

    with pytest.warns(FluidWarning, match="FLUID_COMPAT_PADDLE_BUGS=momentum_sparse_rows"):
        assert trained_rows() == [1, 4, 5]
    assert list(cache.iterdir())
    monkeypatch.setenv("FLUID_COMPAT_PADDLE_BUGS", "all")
    assert trained_rows() == [1, 5]
    monkeypatch.setenv("FLUID_COMPAT_PADDLE_BUGS", "momentum_sparse_row")
    with pytest.raises(fluid.core.EnforceNotMet, match="momentum_sparse_rows"):
        trained_rows()


def test_a_barrier_inside_a_small_loop_compiles(exe, compiles):
    def doubled_thrice(x):
        return jax.lax.fori_loop(0, 3, lambda _, v: jax.lax.optimization_barrier(v + 1) * 2, x)

    fluid_compat.register_op("doubled_thrice", replace=True)(doubled_thrice)
    out = fluid.layer_helper.apply_op("doubled_thrice", {"X": fluid.data("x", [1])})
    assert exe.run(None, {"x": [0.0]}, [out])[0] == 14


def test_no_fusion_grows_with_the_depth_of_a_residual_net(exe, compiles):
    def largest_fusion(depth):
        main, startup = fluid.Program(), fluid.Program()
        with fluid.program_guard(main, startup):
            h = fluid.data("x", [2, 4])
            for _ in range(depth):
                h = L.layer_norm(h + L.fc(h, 4))
            fluid.optimizer.SGD(0.1).minimize(L.mean(L.square(h - 1)))
        exe.run(startup)
        exe.run(main, {"x": np.ones((2, 4), "float32")})
        (step,) = main.derived[Step].values()
        bodies = step.runner.whole[1].executable.function.as_text().split("\n}")
        return max(body.count("\n") for body in bodies if body.strip().startswith("%fused"))

    assert largest_fusion(8) < 1.5 * largest_fusion(3)


@pytest.mark.parametrize(("setting", "precision"), [("", "HIGHEST"), ("1", "HIGH")])
def test_a_gpu_uses_tf32_only_when_asked(exe, monkeypatch, setting, precision):
    monkeypatch.setenv("FLUID_COMPAT_TF32", setting)
    loss = L.mean(L.fc(L.conv2d(fluid.data("x", [2, 3, 5, 5]), 4, 3), 2))
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe.run(fluid.default_startup_program())
    step, state = fluid_compat.to_jax(fluid.default_main_program(), ["x"], [loss])
    traced = jax.jit(step).trace(state, {"x": np.ones((2, 3, 5, 5), "float32")})
    lines = traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()
    products = [line for line in lines if re.search(r"stablehlo\.(dot_general|convolution)", line)]
    assert len(products) >= 5
    assert {tuple(re.findall(r"HIGH\w*", line)) for line in products} == {(precision, precision)}


def test_tf32_has_its_own_cache_entries(exe, cache, monkeypatch):
    launch(exe)
    monkeypatch.setenv("FLUID_COMPAT_TF32", "1")
    assert launch(exe) == [1, 0.5] and len(list(cache.iterdir())) == 2
    monkeypatch.setenv("FLUID_COMPAT_TF32", "yes")
    with pytest.raises(ValueError, match="FLUID_COMPAT_TF32 must be 0 or 1"):
        launch(exe)
