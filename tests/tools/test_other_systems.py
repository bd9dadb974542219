"""Running, `check` and `port` need nothing that only Unix has."""

import os
import subprocess
import sys
from pathlib import Path

WITHOUT_UNIX = """
import os, signal, sys
import jax, flax, scipy.special  # they choose by sys.platform, which stays
for name in "fork register_at_fork killpg setsid geteuid getuid sched_getaffinity".split():
    vars(os).pop(name, None)
del signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE
from fluid_compat.cli import main
from fluid_compat.sandbox import view, working_copy
view.MEANS, working_copy.HAS_LINKS = (), False
view.end_group = lambda process: None  # Windows has its own branch there
assert main(["port", "job.py", "--unprotected", "-o", "ported"]) == 0
assert not os.path.exists("written")
assert main(["run", "job.py"]) == 0 and os.path.exists("written")
assert main(["check", "job.py"]) == 0
"""
JOB = """
import paddle, paddle.distributed.launch, paddle.fluid as fluid
open("written", "w").close()
x = fluid.data("x", [None, 1])
y = fluid.layers.scale(x, 2.0)
batch = list(paddle.reader.multiprocess_reader([lambda: [([1],)], lambda: [([2],)]])())
feed = fluid.DataFeeder([x], fluid.CPUPlace()).feed(batch)
assert fluid.Executor(fluid.CPUPlace()).run(feed=feed, fetch_list=[y])[0].sum() == 6
"""


def test_without_forks_unix_signals_or_links(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, "-c", WITHOUT_UNIX], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "ported/model.py").exists()
