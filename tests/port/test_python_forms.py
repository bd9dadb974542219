import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from fluid_compat import fluid, jax_op, to_flax, to_jax
from fluid_compat.errors import FeedError, OpError, UnsupportedError

L = fluid.layers
main = fluid.default_main_program
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RANDOM = np.random.default_rng(1)
IDS = {"ids": RANDOM.integers(0, 9, (4, 3)), "label": RANDOM.integers(0, 2, (4, 1))}
X = RANDOM.normal(size=(6, 3)).astype("float32")


def read(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor())


def classifier(sparse=False):
    ids, label = fluid.data("ids", [None, 3], "int64"), fluid.data("label", [None, 1], "int64")
    logits = L.fc(fluid.embedding(ids, [9, 4], is_sparse=sparse), 2)
    return logits, L.mean(L.softmax_with_cross_entropy(logits, label))


def normalised(rate=0.5):
    hidden = L.batch_norm(L.fc(fluid.data("x", [None, 3]), 8, param_attr="deep/w"))
    return L.fc(L.dropout(hidden, rate), 1)


def test_jit_grad_and_vmap_with_32_bit_settings(start):
    _, loss = classifier()
    fn, state = (start(), to_jax(main(), ["ids", "label"], [loss]))[1]
    pairs = fluid.backward.append_backward(loss)
    expected, *gradients = fluid.Executor().run(feed=IDS, fetch_list=[loss, *dict(pairs).values()])

    def cost(state, inputs):
        return fn(state, inputs)[0][0].sum()

    value, found = jax.jit(jax.value_and_grad(cost))(state, IDS)
    assert_allclose(value, expected[0], rtol=1e-5)
    for (parameter, _), gradient in zip(pairs, gradients):
        assert_allclose(found[parameter.name], gradient, atol=1e-6)
    alone = {name: rows[:, None] for name, rows in IDS.items()}
    each = jax.jit(jax.vmap(jax.grad(cost), (None, 0)))(state, alone)
    assert_allclose(each["fc_0.w_0"].mean(0), found["fc_0.w_0"], atol=1e-6)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("sparse", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_training_program_is_a_step_on_state_of_the_callers_own(start, sparse):
    _, loss = classifier(sparse)
    fluid.optimizer.Adam(L.piecewise_decay([1], [0.1, 0.01])).minimize(loss)
    exe = start()
    fn, state = to_jax(main(), ["ids", "label"], [loss])
    expected = [exe.run(feed=IDS, fetch_list=[loss])[0] for _ in range(3)]
    state, losses = jax.lax.scan(lambda state, _: fn(state, IDS)[::-1], state, length=3)
    assert_allclose(losses[0], expected, rtol=1e-5)
    assert_allclose(state["embedding_0.w_0"], read("embedding_0.w_0"), atol=1e-5)


def test_a_bad_id_raises_or_under_jit_gives_nan_and_keeps_the_state(start):
    _, loss = classifier()
    fluid.optimizer.SGD(0.1).minimize(loss)
    start()
    fn, state = to_jax(main(), ["ids", "label"], [loss])
    bad = {**IDS, "ids": IDS["ids"] + 9}
    with pytest.raises(OpError, match=r"lookup_table_v2: id \d+ is out of range"):
        fn(state, bad)
    (out,), after = jax.jit(fn)(state, bad)
    assert np.isnan(out).all()
    jax.tree.map(assert_array_equal, after, state)


@pytest.mark.slow
def test_transformations_apply_to_a_trace_after_it_is_made(start):
    """By then our own settings are gone, so the trace must hold nothing that needs them."""
    ids = fluid.data("ids", [None, 3], "int64")
    scores = L.dropout(L.fc(fluid.embedding(ids, [9, 4]), 3), 0.3, seed=3)
    fetches = [L.gather(scores, L.argmax(scores, 1)), L.hash(ids, 1000, 2)]
    expected = start().run(feed={"ids": IDS["ids"]}, fetch_list=fetches)
    fn, state = to_jax(main(), [ids], fetches)
    jitted = jax.jit(lambda state, ids: fn(state, {"ids": ids})[0])
    twice = np.stack([IDS["ids"]] * 2)
    for found, like in zip(jax.vmap(jitted, (None, 0))(state, twice), expected):
        assert_allclose(found[1], like, rtol=1e-5)
    slopes = jax.vmap(jax.grad(lambda *given: jitted(*given)[0].sum()), (None, 0))(state, twice)
    assert abs(slopes["fc_0.b_0"]).sum() > 1
    with jax.enable_x64(True):
        assert fn(state, IDS)[0][1].dtype == "int64"


def test_dropout_follows_the_key_and_asks_for_one():
    out = L.dropout(fluid.data("x", [None, 3]), 0.5)
    fn, state = to_jax(main(), ["x"], [out])
    keys = jax.random.key(0), jax.random.PRNGKey(0), jax.random.key(1)
    first, same, other = (fn(state, {"x": X}, key)[0][0] for key in keys)
    assert np.array_equal(first, same) and not np.array_equal(first, other)
    with pytest.raises(FeedError, match="op dropout is random, so pass a key"):
        fn(state, {"x": X})


def test_stop_gradient_holds_inside_the_program_but_not_on_its_inputs():
    x = fluid.data("x", [None, 3])
    fixed = x * 3
    fixed.stop_gradient = True
    fn, state = to_jax(main(), [x], [x * fixed])
    assert_allclose(jax.grad(lambda x: fn(state, {"x": x})[0][0].sum())(X), 3 * X)


@pytest.mark.parametrize("spare", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_sequences_go_in_and_out_as_rows_and_lengths(spare):
    x = fluid.data("x", [None, 3], lod_level=1)
    fetches = [L.sequence_pool(x, "sum"), L.sequence_reverse(x), L.mean(x)]
    fn, state = to_jax(main(), [x], fetches, padded=bool(spare))
    fed = np.pad(X, [(0, spare), (0, 0)], constant_values=np.nan), np.array([2, 4])
    (sums, (rows, lengths), mean), _ = jax.jit(fn)(state, {"x": fed})
    assert_allclose(sums, [X[:2].sum(0), X[2:].sum(0)], rtol=1e-5)
    assert_array_equal(rows[:6], X[[1, 0, 5, 4, 3, 2]])
    assert lengths.tolist() == [2, 4] and mean == pytest.approx(X.mean(), rel=1e-5)
    with pytest.raises(FeedError, match="lengths of input 'x' add up to 9"):
        fn(state, {"x": (X, np.array([4, 5]))})


def test_a_host_op_is_refused_with_its_line():
    x = fluid.data("x", [None, 3])
    out = L.py_func(np.tanh, x, main().global_block().create_var(shape=[-1, 3], dtype="float32"))
    with pytest.raises(UnsupportedError, match=r"(?s)op py_func runs on the host.*out = L.py_func"):
        to_jax(main(), [x], [out])


def test_mistakes_are_named(start):
    _, loss = classifier()
    with pytest.raises(FeedError, match="'embedding_0.w_0' has no value: run the start-up"):
        to_jax(main(), ["ids", "label"], [loss])
    start()
    with pytest.raises(FeedError, match="'label' is needed, but is not among the feeds"):
        to_jax(main(), ["ids"], [loss])
    with pytest.raises(FeedError, match="no variable 'idz'. Did you mean 'ids'"):
        to_jax(main(), ["idz"], [loss])
    fn, state = to_jax(main(), ["ids", "label"], [loss])
    with pytest.raises(FeedError, match="'label' is missing from the inputs"):
        fn(state, {"ids": IDS["ids"]})
    with pytest.raises(FeedError, match="input 'ids' is float32, but the program takes int64"):
        fn(state, {**IDS, "ids": X[:4]})


SHARDED = """
import jax, numpy as np
jax.config.update("jax_num_cpu_devices", 2)
from fluid_compat import fluid, to_jax
hidden = fluid.layers.fc(fluid.embedding(fluid.data("ids", [None, 3], "int64"), [9, 4]), 2)
loss = fluid.layers.mean(fluid.layers.batch_norm(hidden, act="relu"))
fluid.optimizer.SGD(0.1).minimize(loss)
fluid.Executor().run(fluid.default_startup_program())
fn, state = to_jax(fluid.default_main_program(), ["ids"], [loss, hidden])
ids = np.arange(12).reshape(4, 3) % 9
rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("batch",)), jax.P("batch"))
whole, split = (jax.jit(fn)(state, {"ids": fed}) for fed in (ids, jax.device_put(ids, rows)))
jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), whole, split)
assert split[0][1].sharding.shard_shape((4, 2)) == (2, 2)
"""


@pytest.mark.slow
def test_a_step_shards_over_devices():
    subprocess.run([sys.executable, "-c", SHARDED], check=True)


def test_a_module_switches_between_training_and_inference(start):
    out = normalised()
    test, exe = main().clone(for_test=True), start()
    module = to_flax(main(), ["x"], [out])
    kinds = {name: type(weight) for name, weight in module.weights.items()}
    assert kinds["batch_norm_0.w_1"] is nnx.BatchStat and kinds["deep/w"] is nnx.Param
    module.eval()
    assert_allclose(module(X), exe.run(test, {"x": X}, [out])[0], atol=1e-6)
    module.train()
    assert not np.array_equal(module(X), module(X))
    for _ in range(2):
        exe.run(feed={"x": X}, fetch_list=[out])
    assert_allclose(module.weights["batch_norm_0.w_1"][...], read("batch_norm_0.w_1"), atol=1e-6)


@pytest.mark.slow
def test_a_saved_model_trains_with_optax_and_goes_back_to_a_scope(start, tmp_path):
    out = normalised(0.1)
    test, exe = main().clone(for_test=True), start()
    fluid.io.save_inference_model(str(tmp_path), ["x"], [out], exe)
    module = to_flax(tmp_path)
    assert module.deterministic
    module.train()
    optimizer = nnx.Optimizer(module, optax.adam(0.05), wrt=nnx.Param)

    @nnx.jit
    def step(module, optimizer):
        loss, gradients = nnx.value_and_grad(lambda m: jnp.mean((m(X) - 3) ** 2))(module)
        optimizer.update(module, gradients)
        return loss

    losses = [step(module, optimizer) for _ in range(40)]
    assert losses[-1] < losses[0] / 4
    module.eval()
    module.write_to_scope()
    assert_allclose(exe.run(test, {"x": X}, [out])[0], module(X), atol=1e-5)


@pytest.mark.slow
def test_a_module_saves_with_orbax(start, tmp_path):
    import orbax.checkpoint as ocp

    out = normalised()
    start()
    module, other = (to_flax(main(), ["x"], [out]) for _ in range(2))
    module(X)
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "saved", nnx.state(module))
        checkpointer.wait_until_finished()
        nnx.update(other, checkpointer.restore(tmp_path / "saved", nnx.state(other)))
    assert_array_equal(other(X), module(X))
    view = nnx.view(other, deterministic=True, use_running_average=True)
    module.eval()
    assert_array_equal(view(X), module(X))


def test_layers_that_a_training_program_freezes_stay_frozen(start):
    frozen = fluid.ParamAttr("frozen", trainable=False)
    hidden = L.batch_norm(L.fc(fluid.data("x", [None, 3]), 2, param_attr=frozen), is_test=True)
    loss = L.mean(L.batch_norm(hidden))
    fluid.optimizer.SGD(0.1).minimize(loss)
    start()
    module = to_flax(main(), ["x"], [loss, hidden])
    assert len(module(X)) == 2 and "frozen" not in nnx.state(module, nnx.Param)["weights"]
    assert_array_equal(module.weights["batch_norm_0.w_1"][...], read("batch_norm_0.w_1"))
    assert not np.allclose(module.weights["batch_norm_1.w_1"][...], read("batch_norm_1.w_1"))


def test_a_jax_function_has_shapes_and_gradients_in_a_graph():
    x, ids = fluid.data("x", [None, 3]), fluid.data("ids", [None, 1], "int64")
    x.stop_gradient = False

    def pick(x, ids):
        chosen = jnp.take_along_axis(jnp.sin(x) * jnp.ones(3), ids, 1)
        return chosen, chosen.sum(), x.argmax(1)

    chosen, total, best = jax_op(pick, x, ids)
    assert (chosen.shape, total.shape, best.shape) == ((-1, 1), (1,), (-1,))
    feed = {"x": X, "ids": np.ones((6, 1), "int64")}
    fetches = [total, best, *fluid.gradients(total, x)]
    total, best, slope = fluid.Executor().run(feed=feed, fetch_list=fetches)
    assert total.dtype == "float32" and total == pytest.approx(np.sin(X[:, 1]).sum(), rel=1e-5)
    assert best.dtype == "int64" and best.tolist() == X.argmax(1).tolist()
    assert_allclose(slope, np.cos(X) * [0, 1, 0], atol=1e-6)
    with pytest.raises(OpError, match=r"(?s)jax_lambda.*x: float32\[-1, 3\].*jax_op\(lambda"):
        jax_op(lambda x: x @ jnp.ones((4, 2)), x)


def test_a_jax_function_keeps_the_lod_of_its_rows():
    out = L.sequence_pool(jax_op(jnp.tanh, fluid.data("x", [None, 3], lod_level=1)), "first")
    feed = {"x": fluid.create_lod_tensor(X, [[2, 4]], fluid.CPUPlace())}
    assert_allclose(fluid.Executor().run(feed=feed, fetch_list=[out])[0], np.tanh(X[[0, 2]]), 1e-5)


def test_an_integer_that_32_bits_would_wrap_is_refused(start):
    ids = fluid.data("ids", [None], "int64")
    rest = ids % 1000
    fn, state = to_jax(fluid.default_main_program(), [ids], [rest])
    with pytest.raises(FeedError, match="'ids' holds 4294967297, which does not fit"):
        fn(state, {"ids": np.array([5, 2**32 + 1])})
    with jax.enable_x64(True):
        assert fn(state, {"ids": np.array([5, 2**32 + 1])})[0][0].tolist() == [5, 297]
    seen = fluid.layers.create_global_var([1], 2**33, "int64", persistable=True)
    start()
    with pytest.raises(FeedError, match="the state holds 8589934592"):
        to_jax(fluid.default_main_program(), [], [seen])


def test_an_input_that_would_broadcast_or_be_ignored_is_refused():
    x, y = fluid.data("x", [None, 3]), fluid.data("y", [None, 1])
    doubled = x * 2
    gap = doubled - y
    program, ones = fluid.default_main_program(), np.ones((2, 3), "float32")
    fn, state = to_jax(program, [x, y], [gap])
    with pytest.raises(FeedError, match=r"'y' has shape \[2, 3\], but the program takes \[-1, 1\]"):
        fn(state, {"x": ones, "y": ones})
    with pytest.raises(FeedError, match="so it would ignore that feed"):
        to_jax(program, [x, y, doubled], [gap])
    assert (to_flax(program, [doubled, y], [gap])(ones * 5, ones[:, :1]) == 4).all()


def test_a_jax_op_keeps_the_values_that_its_variables_had(start):
    def scaled(array):
        return array * factor

    x, outs, script = fluid.data("x", [1]), [], {}
    exec("def shifted(array): return array + offset", script)
    for factor in (2, 3):
        script["offset"] = 10 * factor
        outs += [jax_op(scaled, x), jax_op(script["shifted"], x)]
    assert np.ravel(start().run(feed={"x": np.ones(1, "f")}, fetch_list=outs)).tolist() == [
        2,
        21,
        3,
        31,
    ]


@pytest.mark.parametrize(
    "build",
    [
        lambda x: x * x,
        lambda x: L.reduce_prod(x),
        lambda x: L.cast(L.cast(x, "float32") * 1e5, "int64"),
    ],
)
def test_arithmetic_that_32_bits_would_wrap_fails(build):
    x = fluid.data("x", [2], "int64")
    fn, state = to_jax(main(), [x], [build(x)])
    large, small = ({"x": np.array([number, number])} for number in (100_000, 3))
    with pytest.raises(OpError, match="does not fit 32 bits"):
        fn(state, large)
    assert (jax.jit(fn)(state, large)[0][0] == -1).all()
    assert jax.jit(fn)(state, small)[0][0][0] in (9, 300_000)
    with jax.enable_x64(True):
        assert fn(state, large)[0][0][0] == 10**10
