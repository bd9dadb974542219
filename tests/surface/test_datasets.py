"""`fluid.DatasetFactory`. Batches are those that Paddle 1.8.5 made of the same lines."""

import gzip
import io
import os
import sys
import textwrap

import numpy as np
import pytest

from fluid_compat import fluid
from fluid_compat.errors import FeedError, FluidWarning, UnsupportedError

L, generators = fluid.layers, fluid.incubate.data_generator
FIRST = "1 0 2 0.5 0 1 0\n2 1 1 2 1.5 0 1 1\n1 2 2 2.5 0 1 2\n2 3 3 2 3.5 0 1 3\n1 4 2 4.5 0 1 4\n"
SECOND = "".join(f"1 {n} 2 0 1 1 {n}\n" for n in (10, 11, 12))


@pytest.fixture
def make(tmp_path):
    def dataset_of(*contents, kind="QueueDataset", batch_size=2, suffix=".txt", slots=None):
        paths = [tmp_path / f"part {index}{suffix}" for index in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        dataset = fluid.DatasetFactory().create_dataset(kind)
        dataset.set_use_var(
            slots
            or [
                fluid.data("s", [None, 1], "int64", 1),
                fluid.data("d", [None, 2]),
                L.data("y", [1], dtype="int64"),
            ]
        )
        dataset.set_filelist(paths)
        dataset.set_batch_size(batch_size)
        return dataset

    return dataset_of


def feeds(dataset):
    return [feed for (feed,) in fluid.io.DataLoader.from_dataset(dataset, fluid.CPUPlace())()]


def flat(tensor):
    return np.array(tensor).ravel().tolist()


def labels(dataset):
    return [flat(feed["y"]) for feed in feeds(dataset)]


def test_batches_run_across_files(make):
    dataset = make(FIRST, SECOND)
    assert isinstance(dataset, fluid.dataset.QueueDataset)
    first = feeds(dataset)[0]
    assert (np.array(first["s"]).tolist(), first["s"].lod()) == ([[0], [1], [1]], [[0, 1, 3]])
    assert np.array(first["d"]).tolist() == [[0.5, 0], [1.5, 0]]
    assert labels(dataset) == [[0, 1], [2, 3], [4, 10], [11, 12]]


def test_each_place_has_its_own_files(make):
    loader = fluid.io.DataLoader.from_dataset(make(FIRST, SECOND), fluid.cpu_places(2))
    assert [[flat(f["y"]) for f in step] for step in loader()] == [
        [[0, 1], [10, 11]],
        [[2, 3], [12]],
    ]


@pytest.mark.parametrize(
    "content",
    [
        SECOND.replace("\n", "\r\n"),
        SECOND.replace("\n", "\r"),
        "\ufeff" + SECOND.replace("\n", " \n\n \t\n"),
        SECOND.replace(" ", "\t").rstrip(),
        SECOND.replace("\n", ".0\n"),
        SECOND.encode("utf-16"),
    ],
    ids=["crlf", "cr", "blank lines", "tabs", "whole floats", "utf-16"],
)
def test_other_spellings(make, content):
    assert labels(make(content)) == [[10, 11], [12]]


def test_large_ids_wrap_and_the_rest_of_a_line_is_ignored(make):
    with pytest.warns(FluidWarning, match="surplus_slots"):
        assert labels(make("1 -3 2 0 0 1 18446744073709551615 extra\n")) == [[-1]]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1 5 2 0 0", "it ends before slot 'y'"),
        ("0 2 0 0 1 1", "slot 's' must start with a count of at least 1, not '0'"),
        ("ids,dense,label", "slot 's' must start with a count"),
        ("1 5 2 0 0 3 1", "slot 'y' counts 3 numbers, but only 1 follow"),
        ("1 5.5 2 0 0 1 1", "slot 's' has '5.5', which is not a 64-bit integer"),
        (f"1 {2**64} 2 0 0 1 1", "slot 's' has .* not a 64-bit integer"),
        ("1 5 2 0,5 0 1 1", "slot 'd' has '0,5', which is not a number"),
        ("1 12_34 2 0 0 1 1", "slot 's' has '12_34', which is not a 64-bit integer"),
        ("1 5 3 0 0 0 1 1", "slot 'd' has 3 numbers, but its rows take 2"),
    ],
)
@pytest.mark.parametrize("kind", ["QueueDataset", "InMemoryDataset"])
def test_a_bad_line_is_named(make, kind, line, reason):
    dataset = make(FIRST, f"{SECOND}\n{line}\n{SECOND}", kind=kind)
    with pytest.raises(FeedError, match=f"part 1.txt, line 5: {reason}"):
        feeds(dataset) if kind == "QueueDataset" else dataset.load_into_memory()


def test_a_pass_over_empty_files_warns(make, exe):
    with pytest.warns(FluidWarning, match="has no lines"):
        exe.train_from_dataset(dataset=make("", "\n"))


def test_wrong_settings(make, exe, tmp_path):
    dataset = make(FIRST)
    with pytest.raises(ValueError, match="Did you mean 'InMemoryDataset'"):
        fluid.dataset.DatasetFactory().create_dataset("MemoryDataset")
    with pytest.raises(ValueError, match="int64 or float32"):
        dataset.set_use_var([fluid.data("narrow", [1], "int32")])
    with pytest.raises(UnsupportedError, match="Use an InMemoryDataset"):
        dataset.global_shuffle()
    with pytest.raises(ValueError, match="call load_into_memory"):
        exe.train_from_dataset(dataset=make(FIRST, kind="InMemoryDataset"))
    dataset.set_filelist([tmp_path / "absent"])
    with pytest.raises(FileNotFoundError, match="absent"):
        exe.train_from_dataset(dataset=dataset)


@pytest.mark.parametrize("command", ["cat", "head -n 3 | tr 5 6"])
def test_gzip_and_pipes(make, command):
    dataset = make(gzip.compress(SECOND.encode()), suffix=".gz")
    dataset.set_pipe_command(command)
    assert labels(dataset) == [[10, 11], [12]]


def test_a_failed_pipe_is_named(make):
    dataset = make(FIRST)
    dataset.set_pipe_command("head -n 1; exit 3")
    with pytest.raises(FeedError, match="status 3 while reading .*part 0.txt"):
        feeds(dataset)
    dataset.set_pipe_command("yes loading")  # it never ends by itself
    with pytest.raises(FeedError, match="what 'yes loading' printed for .*, line 1: "):
        feeds(dataset)


def test_a_remote_path_stays_one_argument(make, tmp_path, monkeypatch):
    dataset, hadoop = make(), tmp_path / "bin" / "hadoop"
    hadoop.parent.mkdir()
    hadoop.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.log"; echo 1 1 2 0 0 1 7\n')
    hadoop.chmod(0o755)
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))
    dataset.set_filelist(["hdfs:/a b;$(c)"])
    dataset.set_hdfs_config("name", "user,key")
    assert labels(dataset) == [[7]]
    called = "fs|-D|fs.default.name=name|-D|hadoop.job.ugi=user,key|-cat|hdfs:/a b;$(c)"
    assert hadoop.with_suffix(".log").read_text().splitlines() == called.split("|")


def test_in_memory(make, tmp_path):
    dataset = make(FIRST, SECOND, kind="InMemoryDataset", batch_size=3)
    assert isinstance(dataset, fluid.dataset.InMemoryDataset)
    dataset.set_thread(2)
    dataset.load_into_memory()
    assert (labels(dataset), dataset.get_memory_data_size()) == (
        [[0, 1, 2], [3, 4, 10], [11, 12]],
        8,
    )
    orders = set()
    for _ in range(5):
        dataset.local_shuffle()
        orders.add(order := tuple(sum(labels(dataset), [])))
        assert sorted(order) == [0, 1, 2, 3, 4, 10, 11, 12]
        for feed in feeds(dataset):  # a line's slots stay together
            assert np.array(feed["s"])[feed["s"].lod()[0][:-1]].ravel().tolist() == flat(feed["y"])
    assert len(orders) > 1
    dataset.set_filelist([tmp_path / "part 1.txt"])
    with pytest.warns(FluidWarning, match="dataset_loads_again"):
        dataset.load_into_memory()
    assert labels(dataset) == [[10, 11, 12]]
    dataset.release_memory()
    dataset.preload_into_memory()
    dataset.wait_preload_done()
    assert labels(dataset) == [[10, 11, 12]]


def test_in_memory_drops_labels_and_with_paddles_bug_zeros(make, monkeypatch):
    monkeypatch.setenv("FLUID_COMPAT_PADDLE_BUGS", "dataset_keeps_zeros")
    slots = [fluid.data("s", [None, 1], "int64", 1), fluid.data("f", [None, 1], "float32", 1)]
    dataset = make("1 a 3 0 4 0 2 0 1.5\n1 b 1 0 1 0.0\n", kind="InMemoryDataset", slots=slots)
    dataset.set_parse_ins_id(True)
    dataset.load_into_memory()
    (feed,) = feeds(dataset)
    assert [(flat(t), t.lod()) for t in feed.values()] == [
        ([4, 0], [[0, 1, 2]]),
        ([1.5, 0], [[0, 1, 2]]),
    ]


def test_training_and_inferring(make, exe, capsys):
    dataset, seen = make(FIRST, SECOND), []
    x = fluid.default_main_program().global_block().var("d")
    loss = L.mean(
        L.fc(x, 1, param_attr=fluid.ParamAttr("w", fluid.initializer.Constant(0)), bias_attr=False)
    )
    test = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.SGD(1.0).minimize(loss)
    exe.run(fluid.default_startup_program())

    class Handler(fluid.executor.FetchHandler):
        def handler(self, found):
            seen.append((found["weight"].ravel().tolist(), found["loss"]))

    handler = Handler({"weight": test.all_parameters()[0], "loss": loss}, period_secs=0)
    exe.train_from_dataset(dataset=dataset, fetch_handler=handler)
    assert seen == [([-1, 0], None), ([-4, 0], None), ([-6.25, -0.5], None), ([-6.25, -1.5], None)]
    exe.infer_from_dataset(test, dataset, fetch_list=[loss], fetch_info=["loss"], print_period=2)
    assert capsys.readouterr().out == "batch 2:  loss [-18.75]\nbatch 4:  loss [-1.5]\n"
    with pytest.warns(FluidWarning, match="infer_from_dataset_trains"):
        exe.infer_from_dataset(dataset=dataset)


class Words(generators.MultiSlotDataGenerator):
    def generate_sample(self, line):
        words = [int(word) for word in (line or "7").rstrip("\n").split(",")]
        return lambda: [[("words", words), ("mean", [sum(words) / len(words)])], None]

    def generate_batch(self, samples):
        return lambda: reversed(samples)


def test_generators(monkeypatch, capsys):
    generator = Words()
    generator.set_batch(2)
    monkeypatch.setattr(sys, "stdin", io.StringIO("1,2\r\n\n3\n4\n"))
    generator.run_from_stdin()
    generator.run_from_memory()
    assert capsys.readouterr().out == "1 3 1 3.0\n2 1 2 1 1.5\n1 4 1 4.0\n1 7 1 7.0\n"
    assert generator._proto_info == [("words", "uint64"), ("mean", "float")]
    with pytest.raises(ValueError, match="but the first had"):
        generator._gen_str([("words", [1])])
    with pytest.raises(ValueError, match="1 or more numbers"):
        generator._gen_str([("words", []), ("mean", [0])])
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\nx\n"))
    with pytest.raises(ValueError, match="In line 2 of the input"):
        generator.run_from_stdin()
    assert generators.MultiSlotStringDataGenerator()._gen_str([("a", ["1", "2"])]) == "2 1 2\n"


@pytest.mark.slow
def test_a_generator_script_as_the_pipe(make, tmp_path, monkeypatch):
    script = """
        import paddle.fluid.incubate.data_generator as dg
        class Reader(dg.MultiSlotDataGenerator):
            def generate_sample(self, line):
                return lambda: [[("s", [1]), ("d", [0.5, 1]), ("y", [len(line.strip())])]]
        Reader().run_from_stdin()
    """
    (tmp_path / "reader.py").write_text(textwrap.dedent(script))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.defpath)
    dataset = make("one\nthree\n")
    dataset.set_pipe_command("python reader.py")
    assert labels(dataset) == [[3, 5]]


def test_descriptions(make, tmp_path):
    path = tmp_path / "data.proto"
    path.write_text('name: "MultiSlotDataFeed" multi_slot_desc {slots {name: "l" type: "float"}}')
    desc = fluid.DataFeedDesc(path)
    desc.set_batch_size(7)
    desc.set_dense_slots(["l"])
    desc.set_use_slots(["l"])
    expected = """name: "MultiSlotDataFeed" batch_size: 7 multi_slot_desc { slots { name: "l"
        type: "float" is_dense: true is_used: true %s } } pipe_command: "cat" """
    assert desc.desc().split() == (expected % "").split()
    dataset = make(batch_size=7, slots=[fluid.data("l", [None, 2])])
    assert dataset.desc().split() == (expected % "shape: -1 shape: 2").split()
    with pytest.raises(ValueError, match="no slot 'm'"):
        desc.set_use_slots(["m"])
    path.write_text("\nbatch: 2")
    with pytest.raises(ValueError, match="data.proto is not a DataFeedDesc in UTF-8 text: 2:"):
        fluid.DataFeedDesc(path)
