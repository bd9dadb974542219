"""Programs and shapes drawn from a seed. Every way of running must give what exact code does."""

import contextlib

import numpy as np
import pytest

from conformance.ways import forced
from fluid_compat import fluid
from fluid_compat.ir import pieces
from fluid_compat.ops.base.randomness import reseed

L = fluid.layers
pytestmark = pytest.mark.filterwarnings("ignore::fluid_compat.errors.FluidWarning")


def attend(x):
    weights = L.softmax(L.matmul(L.fc(x, 4, 2), x, transpose_y=True))
    return L.matmul(L.dropout(weights, 0.2), x)


def flattened_and_back(x):
    return L.reshape(L.fc(L.reshape(x, [-1, 4]), 4, act="tanh"), [L.shape(x)[0], L.shape(x)[1], 4])


def last_position(x):
    return x + L.slice(x, [1], [L.shape(x)[1] - 1], [L.shape(x)[1]])


IMAGE_LAYERS = [
    lambda x: L.batch_norm(L.conv2d(x, 3, 3, 2, 1), act="relu"),
    lambda x: L.conv2d(x, 3, 3, 2, "SAME"),
    lambda x: L.conv2d(x, 3, 3, padding=2, dilation=2, groups=3),
    lambda x: L.conv2d_transpose(x, 3, filter_size=3, stride=2, padding=1),
    lambda x: L.pool2d(x, 2, "max", 2),
    lambda x: L.pool2d(x, 3, "max", 2, ceil_mode=True),
    lambda x: L.pool2d(x, 3, "avg", 2, 1),
    lambda x: L.resize_nearest(x, scale=2, align_corners=False),
    lambda x: x + L.resize_bilinear(L.adaptive_pool2d(x, 3, "avg"), L.shape(x)[2:]),
    lambda x: L.group_norm(L.pad2d(x, [1, 0, 0, 2], "reflect"), 3),
    lambda x: x * L.sigmoid(L.pool2d(x, pool_type="avg", global_pooling=True)),
]
TOKEN_LAYERS = [
    attend,
    flattened_and_back,
    last_position,
    lambda x: L.layer_norm(x + L.fc(x, 4, 2, act="gelu"), begin_norm_axis=2),
    lambda x: L.concat([x[:, 1:], L.reverse(x, 1)], 1),
    lambda x: L.cumsum(x, 1) + L.reduce_max(x, 1, keep_dim=True),
    lambda x: x + L.fill_constant([L.shape(x)[0], L.shape(x)[1], 4], "float32", 0.5),
    lambda x: L.rnn(L.GRUCell(4), x)[0],
]
SEQUENCE_LAYERS = [
    lambda x: L.dynamic_gru(L.fc(x, 12), 4, is_reverse=True),
    lambda x: L.dynamic_lstm(L.fc(x, 16), 16)[0],
    lambda x: L.sequence_conv(x, 4, act="tanh"),
    lambda x: x + L.sequence_expand_as(L.sequence_pool(x, "max"), x),
    lambda x: L.sequence_unpad(*L.sequence_pad(x, L.zeros([1], "float32"))),
    lambda x: L.batch_norm(L.sequence_reverse(x)),
]


def images(random):
    size = int(random.integers(33, 48))
    feed = {
        "x": random.normal(size=(2, 3, *random.permutation([size, size + 7 * random.integers(2)])))
    }
    return fluid.data("x", [None, 3, None, None]), IMAGE_LAYERS, {"x": feed["x"].astype("f")}, size


def tokens(random):
    shape = random.choice(range(5, 12), 2, replace=False)
    x = fluid.embedding(fluid.data("x", [None, None], "int64"), [9, 4], bool(random.integers(2)))
    return x, TOKEN_LAYERS, {"x": random.integers(0, 9, shape)}, int(random.choice(shape))


def sequences(random):
    lengths = random.integers(1, 5, random.integers(18, 24)).tolist()
    x = L.embedding(fluid.data("x", [None, 1], "int64", 1), [9, 4], bool(random.integers(2)))
    feed = fluid.create_lod_tensor(random.integers(0, 9, (sum(lengths), 1)), [lengths], None)
    return x, SEQUENCE_LAYERS, {"x": feed}, len(lengths)


@contextlib.contextmanager
def in_tier(monkeypatch, tier, longest=pieces.LONGEST_WHOLE):
    with monkeypatch.context() as patch:
        patch.setenv("FLUID_COMPAT_TIER", tier)
        patch.setattr(pieces, "LONGEST_WHOLE", longest)
        patch.setattr(pieces, "LONGEST_PIECE", 8)
        yield []


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 3)) for seed in range(45)]
)
def test_every_way_of_running_agrees(seed, monkeypatch):
    random, main, startup = np.random.default_rng(seed), fluid.Program(), fluid.Program()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        x, layers, feed, changing = (images, tokens, sequences)[seed % 3](random)
        for at in random.choice(len(layers), 3):
            x = layers[at](x)
        out = L.sequence_pool(x, "average") if layers is SEQUENCE_LAYERS else x
        loss = L.mean(L.sin(out)) + L.reduce_mean(L.square(x)) * L.create_parameter([1], "float32")
        fluid.optimizer.Momentum(0.1, 0.5).minimize(loss)

    def trained():
        """Two steps' outputs, and the state that they leave."""
        exe, scope, program = fluid.Executor(fluid.CPUPlace()), fluid.Scope(), main.clone()
        reseed(seed)
        exe.run(startup, scope=scope)
        steps = [exe.run(program, feed, [out, loss], scope=scope) for _ in range(2)]
        reseed()
        names = [var.name for var in main.list_vars() if var.persistable]
        return [*steps[0], *steps[1], *(np.array(scope.find_var(n).get_tensor()) for n in names)]

    with in_tier(monkeypatch, "whole"):
        exact = trained()
    ways = {
        "interpreted": forced(monkeypatch, "interpreted"),
        "interpreted with a symbol": forced(monkeypatch, "interpreted", changing),
        "padded": forced(monkeypatch, "padded", changing),
        "in pieces": in_tier(monkeypatch, "whole", longest=8),
        "op by op": in_tier(monkeypatch, "op"),
    }
    for name, way in ways.items():
        with way as refusals:
            for got, want in zip(trained(), exact, strict=True):
                np.testing.assert_allclose(got, want, 2e-4, 2e-5, err_msg=name, strict=True)
        assert not refusals, name
