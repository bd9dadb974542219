"""What recordings cannot show: whole steps on LoD batches, errors, fresh draws and nests."""

import collections

import numpy as np
import pytest

from fluid_compat import errors, fluid

L = fluid.layers
ROWS = np.random.RandomState(0).uniform(-1, 1, (9, 4)).astype("float32")


def masked(x):
    x = x * 1
    x[x > 0.5] = 0.25
    x[x < 0] = x[x < 0] * 3
    x[:, 0] = 2
    return x


def masked_array(x):
    x = np.where(x > 0.5, 0.25, np.where(x < 0, x * 3, x))
    x[:, 0] = 2
    return x


ON_LOD = {
    "reshape": (lambda x: L.reshape(L.reshape(x, [-1]), [-1, 2]), lambda x: x.reshape(-1, 2)),
    "concat": (
        lambda x: L.concat([L.concat([x, x], 1), L.expand(x, [1, 2])]),
        lambda x: np.tile(x, (2, 2)),
    ),
    "reduce": (
        lambda x: L.reduce_mean(L.reduce_max(x, 1)) + L.reduce_min(x, 0),
        lambda x: x.max(1).mean() + x.min(0),
    ),
    "matmul": (
        lambda x: L.matmul(x[:, 1:], L.ones([3, 1], "float32")),
        lambda x: x[:, 1:].sum(1, keepdims=True),
    ),
    "accuracy": (
        lambda x: L.accuracy(x, L.topk(x[:, :2], 1)[1]),
        lambda x: [np.mean(x.argmax(1) < 2)],
    ),
    "select": (lambda x: L.gather(x, L.where(x[:, 0] > 0)), lambda x: x[x[:, 0] > 0]),
    "subscript": (
        lambda x: x[x[:, 1] > 0][:, None, [3, 0]],
        lambda x: x[x[:, 1] > 0][:, None, [3, 0]],
    ),
    "assign": (masked, masked_array),
    "unique": (
        lambda x: L.unique_with_counts(L.argmax(x, 1))[2],
        lambda x: list(collections.Counter(x.argmax(1)).values()),
    ),
}


@pytest.mark.parametrize("name", ON_LOD)
def test_lod_batches_share_one_compiled_step(name, exe, compiles):
    build, formula = ON_LOD[name]
    out = build(fluid.data("x", [None, 4], lod_level=1))
    for lengths in ([2, 3], [8, 1], [1, 2]):
        rows = ROWS[: sum(lengths)]
        feed = {"x": fluid.create_lod_tensor(rows, [lengths], fluid.CPUPlace())}
        [got] = exe.run(feed=feed, fetch_list=[out], return_numpy=False)
        np.testing.assert_allclose(np.array(got), formula(rows), rtol=1e-5, atol=1e-6)
    assert len(compiles) == 1


def test_shape_arithmetic_folds_through_every_helper(exe, compiles):
    x = fluid.data("x", [None, 4])
    sizes = L.shape(x)
    last = L.gather(sizes, L.fill_constant([1], "int32", 1))
    target = L.concat([L.reduce_prod(sizes) / last, L.reshape(L.stack([last / 2] * 2), [2])])
    [got] = exe.run(feed={"x": ROWS}, fetch_list=[L.reshape(x + 1, target)])
    np.testing.assert_array_equal(got, (ROWS + 1).reshape(9, 2, 2))
    assert len(compiles) == 1


def put(x, index, value):
    x = x * 1
    x[index] = value
    return x


BAD_INDICES = {
    "gather": (lambda x, i: L.gather(x, i), "index 9 is out of range"),
    "gather from a selection": (lambda x, i: L.gather(x[x[:, 0] > 0], i - 1), "index 8 is out of"),
    "scatter": (lambda x, i: L.scatter(x, i, x[:2]), "index 9 is out of range"),
    "index_select": (lambda x, i: L.index_select(x, i, 1), r"index 9 .* \[0, 4\)"),
    "crop": (lambda x, i: L.crop(x, [2, 2], i), "offset 9 puts a block"),
    "get": (lambda x, i: x[i], "index 9 is out of range for axis 0, with size 9"),
    "put": (lambda x, i: put(x, -i - 1, 0), "index -10 is out of range"),
    "too few values": (lambda x, i: put(x, x > -2, x[0]), "the mask selects 36 elements"),
    "mask shape": (lambda x, i: x[i > 0], "the mask must have the shape"),
}


@pytest.mark.parametrize("name", BAD_INDICES)
def test_a_bad_index_names_the_users_line(name, exe):
    build, message = BAD_INDICES[name]
    out = build(fluid.data("x", [None, 4]), fluid.data("i", [None], "int64"))
    with pytest.raises(errors.OpError, match=message) as caught:
        exe.run(feed={"x": ROWS, "i": np.array([0, 9])}, fetch_list=[out])
    assert __file__ in str(caught.value)


def test_an_empty_selection_passes_through(exe):
    x = fluid.data("x", [None, 4])
    none = L.where(x[:, 0] > 5)
    outputs = [L.reduce_sum(L.gather(x, none)), L.scatter(x, none, L.gather(x, none) + 1)]
    outputs += [put(x, x > 5, x[x > 5]), L.size(L.unique(none[:, 0])[0])]
    for got, want in zip(exe.run(feed={"x": ROWS}, fetch_list=outputs), ([0], ROWS, ROWS, [0])):
        np.testing.assert_array_equal(got, want)


def test_unseeded_draws_are_fresh_and_in_range(exe):
    odds = L.expand(L.assign(np.array([[0.8, 0, 0.2]], "float32")), [2000, 1])
    draws = [L.randint(-2, 3, [200]), L.randperm(50), L.sampling_id(odds)]
    first, second = exe.run(fetch_list=draws), exe.run(fetch_list=draws)
    assert all((a != b).any() for a, b in zip(first, second))
    assert set(first[0]) == {-2, -1, 0, 1, 2} and sorted(first[1]) == list(range(50))
    assert set(first[2]) == {0, 2} and 0.14 < np.mean(first[2] == 2) < 0.26


def test_the_hash_layer_passes_its_arguments_on(exe):
    """Paddle's own layer fails its argument check, so it has no recording; its op has."""
    ids = fluid.data("ids", [None, 2], "int32")
    out, raw = L.hash(ids, 97, 3), L.create_tensor("int32")
    ids.block.append_op("hash", {"X": ids}, {"Out": raw}, {"mod_by": 97, "num_hash": 3})
    got, want = exe.run(feed={"ids": np.int32([[1, 2], [3, 4]])}, fetch_list=[out, raw])
    assert got.shape == (2, 3, 1) and (got == want).all()


def test_quirks_of_paddles_are_told_whether_kept_or_fixed():
    x = fluid.data("x", [2, 3, 4])
    with pytest.warns(errors.FluidWarning, match="beta"):
        L.swish(x, 2.0)
    with pytest.warns(errors.FluidWarning, match="reverse_after_an_index"):
        x[0, ::-1]


def test_nests():
    utils, Pair = L.utils, collections.namedtuple("Pair", "first second")
    nest = {"b": Pair(1, [2, "three"]), "a": (4,)}
    assert utils.flatten(nest) == [4, 1, 2, "three"] and utils.flatten(5) == [5]
    assert utils.pack_sequence_as(nest, [0, 1, 2, 3]) == {"b": Pair(1, [2, 3]), "a": (0,)}
    doubled = utils.map_structure(lambda x, y: x + y, nest, nest)
    assert list(doubled) == ["b", "a"] and doubled["b"].second == [4, "threethree"]
    assert utils.is_sequence(nest) and not utils.is_sequence("text")
    utils.assert_same_structure([1, (2,)], (3, [4]), check_types=False)
    with pytest.raises(TypeError, match="differ"):
        utils.assert_same_structure([1, (2,)], [3, [4]])
    with pytest.raises(ValueError, match="differ"):
        utils.assert_same_structure([1, [2, 3]], [[1, 2], 3])
    with pytest.raises(ValueError, match="4 leaves, not 1"):
        utils.pack_sequence_as(nest, [1])


def test_convert_to_list():
    assert L.utils.convert_to_list(3, 2, "stride") == [3, 3]
    assert L.utils.convert_to_list((1, 2), 2, "stride") == [1, 2]
    for bad in ([1], ["a", "b"], 1.5):
        with pytest.raises(ValueError, match="stride must be one int or a list of 2"):
            L.utils.convert_to_list(bad, 2, "stride")


def test_a_stated_slope_has_a_gradient_of_its_own(exe):
    x = fluid.data("x", [None, 4])
    x.stop_gradient = False
    [second] = fluid.gradients(fluid.gradients(L.soft_relu(x), x), x)
    odds = 1 / (1 + np.exp(-ROWS))
    [got] = exe.run(feed={"x": ROWS}, fetch_list=[second])
    np.testing.assert_allclose(got, odds * (1 - odds), rtol=1e-5)
