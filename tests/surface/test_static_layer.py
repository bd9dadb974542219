"""A `dygraph.Layer` that holds static code. The names are Paddle 1.8.5's."""

import numpy as np

from fluid_compat import fluid

L = fluid.layers


class MLPBlock(fluid.dygraph.Layer):
    def __init__(self):
        super().__init__()
        self.w = self.create_parameter([2], default_initializer=fluid.initializer.Constant(3.0))

    def forward(self, x):
        return x * self.w


class Net(fluid.dygraph.Layer):
    def __init__(self):
        super().__init__("net")
        self.first = MLPBlock()
        self.again = self.first
        self.add_sublayer("second", MLPBlock())
        self.b = self.create_parameter([2], is_bias=True)

    def forward(self, x):
        return self.second(self.first(x)) + self.b


def test_parameters_have_paddles_names_and_order():
    net = Net()
    assert [(path, parameter.name) for path, parameter in net.named_parameters()] == [
        ("b", "net_0.b_0"),
        ("first.w", "mlp_block_0.w_0"),
        ("second.w", "mlp_block_1.w_0"),
    ]
    assert [layer.full_name() for layer in net.sublayers()] == ["mlp_block_0", "mlp_block_1"]
    assert net.parameters(include_sublayers=False) == [net.b]


def test_calling_builds_a_graph_through_the_hooks(exe):
    net, x = Net(), fluid.data("x", [2])
    net.register_forward_pre_hook(lambda layer, inputs: inputs[0] + 1)
    hook = net.register_forward_post_hook(lambda layer, inputs, output: output * -1)
    hooked = net(x)
    hook.remove()
    plain = net(x)
    exe.run(fluid.default_startup_program())
    found = exe.run(None, {"x": np.float32([0, 1])}, [hooked, plain])
    assert np.array(found).tolist() == [[-9, -18], [9, 18]]


def test_an_embedding_layer_shares_its_table_between_lookups(exe):
    table = np.arange(6, dtype="float32").reshape(3, 2)
    words = fluid.Embedding(
        [3, 2], padding_idx=-1, param_attr=fluid.initializer.NumpyArrayInitializer(table)
    )
    ids = fluid.data("ids", [None], "int64")
    both = words(ids) + words(ids)
    fluid.optimizer.SGD(1.0).minimize(L.reduce_sum(both))
    exe.run(fluid.default_startup_program())
    rows, after = exe.run(feed={"ids": np.array([1, 2])}, fetch_list=[both, words.weight])
    assert words.weight.name == "embedding_0.w_0" and rows.tolist() == [[4, 6], [0, 0]]
    assert after.tolist() == [[0, 1], [0, 1], [4, 5]]


def test_numpys_dot_of_variables_is_their_elementwise_product(exe):
    x = fluid.data("x", [None, 2])
    (found,) = exe.run(feed={"x": np.float32([[2, 3]])}, fetch_list=[np.dot(x, x + 1)])
    assert found.tolist() == [[6, 12]] and np.shape(x) == (-1, 2)


def test_a_subclass_of_a_gated_unit_builds_from_its_fields():
    class Wide(fluid.contrib.BasicGRUUnit):
        def _build_once(self, input):
            self.w = self.create_parameter([2, 3 * self._hiden_size], self._param_attr, self._dtype)

        def forward(self, input):
            return self._gate_activation(L.matmul(input, self.w))

    assert Wide("wide", 4)(fluid.data("x", [None, 2])).shape == (-1, 12)
