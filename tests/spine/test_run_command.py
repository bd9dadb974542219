"""`fluid-compat run` acts as `python` does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*arguments, cwd=None, prefix=("-m", "fluid_compat", "run")):
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *prefix, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("target", [["my app/job.py"], ["-m", "my app.job"], ["my app"]])
def test_it_is_like_python(tmp_path, target):
    (tmp_path / "my app").mkdir()
    for name in ("job.py", "__main__.py"):
        (tmp_path / "my app" / name).write_bytes(
            "# coding: gbk\r\nimport os, sys  # 中文\r\n"
            "print(sys.argv, os.path.abspath(sys.path[0]), __name__, os.path.abspath(__file__))\r\n"
            "sys.exit(3)\r\n".encode("gbk")
        )
    arguments = [*target, "--help", "-m", "--", "a b"]
    ours, pythons = run(*arguments, cwd=tmp_path), run(*arguments, cwd=tmp_path, prefix=())
    assert (ours.returncode, ours.stdout) == (3, pythons.stdout)


def test_children_get_paddle_and_each_name_has_one_module(tmp_path):
    (tmp_path / "paddle.py").write_text("raise SystemExit('the other paddle')")
    (tmp_path / "job.py").write_text(
        "import subprocess, sys\n"
        "import paddle.fluid.layers.nn\n"
        "import fluid_compat.paddle.fluid.layers.nn as ours\n"
        "assert sys.modules['paddle.fluid.layers.nn'] is ours is paddle.fluid.layers.nn\n"
        "subprocess.run([sys.executable, '-c', 'import paddle; print(paddle.__version__)'])\n"
    )
    done = run("job.py", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "1.8.5\n"), done.stderr


def test_a_traceback_shows_only_the_users_frames(tmp_path):
    (tmp_path / "job.py").write_text(
        "import paddle.fluid as fluid\n"
        "fluid.layers.matmul(fluid.data('a', [2, 3]), fluid.data('b', [4, 5]))\n"
    )
    done = run("job.py", cwd=tmp_path)
    assert done.returncode == 1 and "a: float32[2, 3]" in done.stderr
    assert set(re.findall(r'File "(.*?)"', done.stderr)) == {str(tmp_path / "job.py")}
    assert all(line.strip() for line in done.stderr.splitlines())


def test_jax_stays_out_of_a_scripts_log_unless_it_is_asked_in(tmp_path):
    (tmp_path / "job.py").write_text(
        "import logging, os\n"
        "logging.basicConfig(level=logging.DEBUG, format='%(name)s')\n"
        "import jax\n"
        "jax.jit(abs)(1)\n"
        "os.wait() if os.fork() else os._exit(0)\n"
        "logging.debug('')\n"
        "jax.config.update('jax_logging_level', 'DEBUG')\n"
        "jax.jit(abs)(1.0)\n"
    )
    before, after = run(tmp_path / "job.py").stderr.split("root\n")
    assert not before and "jax._src" in after


def test_a_script_that_insists_on_cuda_can_have_the_cpu(tmp_path):
    (tmp_path / "job.py").write_text(
        "import paddle.fluid as fluid\n"
        "assert fluid.is_compiled_with_cuda() and fluid.core.get_cuda_device_count() == 1\n"
        "one = fluid.layers.ones([1], 'int32')\n"
        "print(*fluid.Executor(fluid.CUDAPlace(1)).run(fetch_list=[one]))\n"
    )
    done = run("--cpu-as-gpu", tmp_path / "job.py")
    assert (done.stdout, done.stderr) == ("[1]\n", "")


def test_a_missing_script(tmp_path):
    done = run("absent.py", cwd=tmp_path)
    assert done.returncode == 2 and "absent.py" in done.stderr


def test_importing_installs_nothing_and_changes_no_jax_setting():
    code = (
        "import sys, jax; before = dict(jax.config.values)\n"
        "from fluid_compat import fluid, install\n"
        "assert 'paddle' not in sys.modules\n"
        "assert all(jax.config.values[name] == value for name, value in before.items())\n"
        "install(); import paddle.fluid; assert paddle.fluid is fluid\n"
    )
    done = run("-c", code, prefix=())
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_jax_calls_run_inline_unless_the_script_chooses(tmp_path, flags):
    (tmp_path / "job.py").write_text(
        "import subprocess, sys\n"
        "assert 'jax' not in sys.modules and 'numpy' not in sys.modules\n"
        "import jax\n"
        "name = 'jax_cpu_enable_async_dispatch'\n"
        "print(jax.config.values[name])\n"
        "jax.config.update(name, True)\n"
        "import paddle.fluid\n"
        "print(jax.config.values[name], flush=True)\n"
        "if len(sys.argv) == 1: subprocess.run([sys.executable, __file__, 'child'])\n"
    )
    done = run(*flags, "job.py", cwd=tmp_path)
    assert done.stdout.split() == ["False", "True"] * 2, done.stderr


def test_the_demo_learns():
    done = run(ROOT / "examples" / "digits.py")
    assert float(re.search(r"digits: ([\d.]+)%", done.stdout).group(1)) > 96, done.stderr
