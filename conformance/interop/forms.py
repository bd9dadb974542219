"""Plain Fluid code: `save DIR` writes a model in every form, and `load DIR` checks each of them."""

import contextlib
import filecmp
import os
import sys

import numpy as np
import paddle.fluid as fluid

layers, io = fluid.layers, fluid.io
exe = fluid.Executor(fluid.CPUPlace())


def batch(step):
    random = np.random.RandomState(step)
    return {
        "image": random.randn(6, 3, 8, 8).astype("float32"),
        "word": random.randint(0, 20, (6, 1)).astype("int64"),
        "label": random.randint(0, 4, (6, 1)).astype("int64"),
    }


class Model:
    """Convolution, batch norm, an embedding and a branch, trained by Adam at a falling rate."""

    def __init__(self):
        image, word = fluid.data("image", [None, 3, 8, 8]), fluid.data("word", [None, 1], "int64")
        label = fluid.data("label", [None, 1], "int64")
        x = layers.conv2d(image, 4, 3, param_attr="stem/weights", bias_attr=False)
        x = layers.pool2d(layers.batch_norm(x, act="relu"), 2, "max", 2)
        x = layers.concat([layers.fc(x, 5, act="tanh"), layers.embedding(word, [20, 3])], 1)
        self.scores = layers.fc(layers.layer_norm(x), 4, act="softmax")
        self.gate = layers.fill_constant([1], "float32", 0)
        with layers.Switch() as switch:
            with switch.case(layers.reduce_mean(image) > 0):
                layers.assign(layers.reduce_max(self.scores), self.gate)
            with switch.default():
                layers.assign(layers.reduce_min(self.scores), self.gate)
        self.gate.stop_gradient = True
        self.loss = layers.mean(layers.cross_entropy(self.scores, label))
        self.main = fluid.default_main_program()
        self.test = self.main.clone(for_test=True)
        fluid.optimizer.Adam(layers.piecewise_decay([2, 5], [0.05, 0.02, 0.01])).minimize(self.loss)
        exe.run(fluid.default_startup_program())

    def train(self, steps):
        return [exe.run(self.main, batch(step), [self.loss])[0] for step in steps]

    def predict(self):
        return np.concatenate(exe.run(self.test, batch(99), [self.scores, self.gate]), None)


@contextlib.contextmanager
def fresh():
    with contextlib.ExitStack() as stack:
        stack.enter_context(fluid.program_guard(fluid.Program(), fluid.Program()))
        stack.enter_context(fluid.unique_name.guard())
        stack.enter_context(fluid.scope_guard(fluid.Scope()))
        yield


def save():
    model = Model()
    model.train(range(3))
    for name, write in [("params", io.save_params), ("persistables", io.save_persistables)]:
        write(exe, name)
        write(exe, name + "_combined", filename="all")
    io.save_vars(exe, "vars", vars=model.main.all_parameters())
    fluid.save(model.main, "checkpoint/step")
    feeds, main = ["image", "word"], model.main
    io.save_inference_model("model", feeds, [model.scores, model.gate], exe, main.clone())
    io.save_inference_model("pair", feeds, [model.scores], exe, main.clone(), "model", "params")
    np.savez("expected.npz", prediction=model.predict(), losses=model.train(range(3, 8)))


def inference(*arguments):
    program, feeds, fetches = io.load_inference_model(arguments[0], exe, *arguments[1:])
    return np.concatenate(
        exe.run(program, {name: batch(99)[name] for name in feeds}, fetches), None
    )


def predictor(*paths):
    config = fluid.core.AnalysisConfig(*paths)
    config.disable_glog_info()
    config.switch_specify_input_names()
    # Paddle's graph passes crash on a program with a branch, whoever saved it.
    config.switch_ir_optim(paths != ("model",))
    inputs = [fluid.core.PaddleTensor(batch(99)[name], name) for name in ("image", "word")]
    outputs = fluid.core.create_paddle_predictor(config).run(inputs)
    return np.concatenate([output.as_ndarray() for output in outputs], None)


def restored(load, resume):
    model = Model()
    load(model.main)
    return model.train(range(3, 8)) if resume else model.predict()


def same_bytes():
    """Load the tensor files and save them again: the copies must equal the originals."""
    model = Model()
    io.load_persistables(exe, "persistables")
    io.save_persistables(exe, "copy")
    io.save_persistables(exe, "copy", filename="all")
    names = [var.name for var in io.get_program_persistable_vars(model.main)]
    same = filecmp.cmpfiles("persistables", "copy", names, shallow=False)[0]
    return same == names and filecmp.cmp("persistables_combined/all", "copy/all", shallow=False)


PREDICTIONS = {
    "save_inference_model": lambda: inference("model"),
    "save_inference_model, combined": lambda: inference("pair", "model", "params"),
    "predictor": lambda: predictor("model"),
    "predictor, combined": lambda: predictor("pair/model", "pair/params"),
}
WEIGHTS = {
    "save_vars": lambda main: io.load_vars(exe, "vars", vars=main.all_parameters()),
    "save_params": lambda main: io.load_params(exe, "params"),
    "save_params, combined": lambda main: io.load_params(exe, "params_combined", filename="all"),
}
CHECKPOINTS = {
    "save_persistables": lambda main: io.load_persistables(exe, "persistables"),
    "save_persistables, combined": lambda main: io.load_persistables(
        exe, "persistables_combined", filename="all"
    ),
    "fluid.save": lambda main: fluid.load(main, "checkpoint/step", exe),
    "fluid.save, as a state": lambda main: fluid.set_program_state(
        main, fluid.load_program_state("checkpoint/step")
    ),
}


def load():
    expected, failures = np.load("expected.npz"), 0
    if os.path.isdir("converted"):
        PREDICTIONS["fluid-compat convert"] = lambda: inference("converted")
    for forms, key in [
        (PREDICTIONS, "prediction"),
        (WEIGHTS, "prediction"),
        (CHECKPOINTS, "losses"),
    ]:
        for name, form in forms.items():
            with fresh():
                found = form() if forms is PREDICTIONS else restored(form, forms is CHECKPOINTS)
            # The combined model, and the one converted from it, give the scores without the gate.
            gateless = forms is PREDICTIONS and name.endswith(("combined", "convert"))
            error = np.abs(found - expected[key][: -1 if gateless else None]).max()
            failures += not error < 1e-5
            print(f"  {name:32}{key:12}differ by {error:.1e}  {'ok' if error < 1e-5 else 'FAIL'}")
    with fresh():
        identical = same_bytes()
    print(f"  {'tensor files, saved again':32}{'identical  ok' if identical else 'differ  FAIL'}")
    return int(failures or not identical)


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    sys.exit({"save": save, "load": load}[sys.argv[1]]())
