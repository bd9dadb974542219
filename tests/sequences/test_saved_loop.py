"""A DynamicRNN that Paddle 1.8.5 saved: conformance/interop/record_loop_sample.py."""

from pathlib import Path

import numpy as np

from fluid_compat import fluid

SAMPLE = Path(__file__).parent / "paddle_dynamic_rnn"


def assert_gives_paddles_outputs(folder, exe):
    program, feeds, fetches = fluid.io.load_inference_model(str(folder), exe, "model", "params")
    rows = np.sin(np.arange(24, dtype="float32")).reshape(6, 4)
    feed = {feeds[0]: fluid.create_lod_tensor(rows, [[2, 3, 1]], exe.place)}
    (out,) = exe.run(program, feed, fetches, return_numpy=False)
    with np.load(SAMPLE / "expected.npz") as expected:
        np.testing.assert_allclose(np.array(out), expected["out0"], atol=1e-6)
        assert out.lod() == [expected["lod0_0"].tolist()]
    return program, feeds, fetches


def test_it_runs_as_loaded_and_after_saving_it_again(tmp_path):
    exe = fluid.Executor(fluid.CPUPlace())
    program, feeds, fetches = assert_gives_paddles_outputs(SAMPLE, exe)
    fluid.io.save_inference_model(str(tmp_path), feeds, fetches, exe, program, "model", "params")
    with fluid.scope_guard(fluid.Scope()):
        assert_gives_paddles_outputs(tmp_path, exe)
