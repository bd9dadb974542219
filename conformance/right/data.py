"""Data sets, and what is done around training."""

import contextlib
import os
from pathlib import Path
from unittest import mock

import numpy as np

from conformance.datasets import archives
from conformance.right.toolkit import (
    case,
    exe,
    fresh,
    in_memory,
    layers,
    load,
    optimizers,
    parameter,
    require,
    same,
    start,
    value,
)
from fluid_compat import fluid, paddle
from fluid_compat.errors import FluidError
from fluid_compat.formats.weights import load_weights
from tests.surface import scenarios


def counted(ids):
    """The name of a running total of the ids, each plus 100."""
    total = layers.create_global_var([1], 0.0, "float32", persistable=True, name="total")
    layers.assign(total + layers.reduce_sum(layers.cast(ids, "float32") + 100.0), total)
    start()
    return total.name


@case
def dataset_keeps_zeros():
    ids = fluid.data("ids", [None, 1], "int64", lod_level=1)
    total = counted(ids)
    exe.train_from_dataset(fluid.default_main_program(), in_memory(ids, 1, "3 4 0 7"))
    same("the total", value(total), 104 + 100 + 107)


@case
def dataset_loads_again():
    """The new file's line must be there. The old one's may be kept or dropped."""
    ids = fluid.data("ids", [None, 1], "int64", lod_level=1)
    total, dataset = counted(ids), in_memory(ids, 1, "1 1")
    load(dataset, "1 20")
    exe.train_from_dataset(fluid.default_main_program(), dataset)
    require(value(total)[0] in (120, 221), "the second file was not read")


@case
def infer_from_dataset_trains():
    x = fluid.data("x", [None, 1])
    optimizers.SGD(1.0).minimize(layers.mean(layers.elementwise_mul(x, parameter("w", [5.0]))))
    start()
    exe.infer_from_dataset(fluid.default_main_program(), in_memory(x, 1, "1 2.0"))
    same("the weight", value("w"), 5)


@case
def dataset_split_sizes():
    sizes = []

    def count(samples, file):
        sizes.append(len(samples))

    paddle.dataset.common.split(lambda: iter(range(10)), 4, dumper=count)
    same("the size of file", sizes, [4, 4, 2])


@case
def global_shuffle():
    ids = fluid.data("ids", [None, 1], "int64")
    kept = layers.create_global_var([30, 1], 0, "int64", persistable=True, name="kept")
    layers.assign(ids, kept)
    start()
    dataset = in_memory(ids, 30, *(f"1 {number}" for number in range(1, 31)))
    dataset.global_shuffle()
    exe.train_from_dataset(fluid.default_main_program(), dataset)
    order = value("kept").ravel().tolist()
    require(order != sorted(order) == list(range(1, 31)), f"the order is {order}")


def refuses(call, name):
    try:
        call()
    except FluidError as error:
        return require(name in str(error), str(error))
    return require(False, f"{name} is ignored")


@case
def merge_by_line_id():
    dataset = fluid.DatasetFactory().create_dataset("InMemoryDataset")
    refuses(dataset.set_merge_by_lineid, "set_merge_by_lineid")


@case
def hdfs_unzip():
    client = fluid.contrib.HDFSClient(os.getcwd(), {})
    refuses(lambda: client.download("a.zip", ".", unzip=True), "unzip")


@contextlib.contextmanager
def downloaded(files):
    for name, data in files:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    common = paddle.dataset.common
    with mock.patch.multiple(
        common, DATA_HOME=os.getcwd(), download=lambda *_: os.path.abspath(name)
    ):
        yield


@case
def mq2007_pointwise():
    with downloaded(archives.mq2007()):
        relevances = [sample[0] for sample in paddle.dataset.mq2007.test(format="pointwise")]
    same("the relevances", relevances, [2, 1, 1])


@case
def movielens_seeds_numpy():
    np.random.seed(5)
    with downloaded(archives.movielens()):
        list(paddle.dataset.movielens.train()())
    paddle.dataset.movielens._tables.cache_clear()
    same("the script's next draw", np.random.rand(), np.random.RandomState(5).rand())


@case
def quantization_freezes_early():
    def weights_after(epochs):
        os.mkdir(str(epochs))
        with fresh():
            scenarios.compress(str(epochs), epochs)
        return load_weights(f"{epochs}/checkpoints/{epochs - 1}")["c"]

    change = abs(weights_after(5) - weights_after(3)).max()
    require(
        1e-5 < change < 1 and abs(load_weights("5/checkpoints/4")["c"]).max() < 10,
        "the weights are frozen",
    )
