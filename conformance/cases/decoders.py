"""Cells, the stacked RNNs of `contrib`, and `dynamic_decode`."""

from functools import partial

from ..table import L, case, floats, fluid, given

C, flatten = fluid.contrib.layers, L.utils.flatten
case = partial(
    case,
    lod=False,
    grad=False,
    other_graph="the same steps from other ops; the parameters' names decide their values here",
)
WORDS, STATE = floats(3, 4, 2), floats(3, 3)
LENGTHS = given([4, 1, 3], "int64")


def inferred(name, build, *inputs, **options):
    case(name, lambda *variables: flatten(build(*variables)), *inputs, **options)


def trained(name, build, *inputs, **options):
    """Gradients show in the updated parameters: `fluid.gradients` does not enter a sub-block."""

    def step(*variables):
        outputs = flatten(build(*variables))
        smooth = [out for out in outputs if out.dtype == variables[0].dtype]
        fluid.optimizer.SGD(0.1).minimize(L.sums([L.reduce_sum(L.square(o)) for o in smooth]))
        return outputs

    case(name, step, *inputs, **options)


def learned(x, size=2):
    """An input whose gradient reaches a parameter."""
    return L.fc(x, size, len(x.shape) - 1)


def units(x, h, c):
    lstm = C.BasicLSTMUnit("fc", 3, forget_bias=0.3, gate_activation=L.relu, activation=L.relu)
    gru = C.BasicGRUUnit("unit", 3, fluid.ParamAttr("w"), fluid.ParamAttr("b"), L.tanh, L.softsign)
    return [[state * 2 for state in lstm(x, *lstm(x, h, c))], L.fc(gru(x, h), 2)]


inferred("units", units, floats(3, 2), STATE, STATE, grad=True)
trained("rnn LSTMCell", lambda x: L.rnn(L.LSTMCell(3), learned(x)), WORDS, steps=2)
trained(
    "rnn GRUCell reversed with lengths",
    lambda x, h, n: L.rnn(L.GRUCell(3), learned(x), learned(h, 3), n, is_reverse=True),
    WORDS,
    STATE,
    LENGTHS,
)
inferred(
    "rnn time major",
    lambda x, n: L.rnn(L.LSTMCell(3, name="encoder"), x, None, n, time_major=True),
    floats(4, 3, 2, declared=[-1, -1, 2]),
    given([4, 0, 2], "int32"),
)
inferred(
    "rnn float64",
    lambda x, h: L.rnn(L.GRUCell(3, dtype="float64"), x, h),
    floats(3, 4, 2, dtype="float64"),
    floats(3, 3, dtype="float64"),
)


class Nested(L.RNNCell):
    state_shape = [[2], [[2], [-1, 2]]]  # noqa: RUF012

    def call(self, inputs, states, gain):
        total, (first, second) = states[0] + inputs[0], states[1]
        return {"gained": total * gain}, [total, [first + inputs[1], second - inputs[1]]]


case(
    "rnn of nests",
    lambda a, b: flatten(L.rnn(Nested(), (a, b), gain=2.0)),
    WORDS,
    WORDS,
    grad=True,
    expect=lambda a, b: [2 * a.cumsum(1), a.sum(1), b.sum(1), -b.sum(1)],
)
inferred("initial states", lambda x: Nested().get_initial_states(x, None, "float64", 2, 1), WORDS)
STACK = floats(4, 3, 3, declared=[4, -1, 3])
NAMED = {"param_attr": fluid.ParamAttr("w"), "bias_attr": fluid.ParamAttr("b")}
trained("basic_gru", lambda x: C.basic_gru(learned(x), None, 3, 2), WORDS)
trained(
    "basic_lstm both ways",
    lambda x, h, c, n: C.basic_lstm(learned(x), learned(h, 3), c, 3, 2, n, bidirectional=True),
    WORDS,
    STACK,
    STACK,
    LENGTHS,
)
inferred(
    "basic_gru both ways, named, time major",
    lambda x, h, n: C.basic_gru(x, h, 3, 2, n, 0.0, True, False, activation=L.relu, **NAMED),
    floats(4, 3, 2, declared=[4, -1, 2]),
    STACK,
    LENGTHS,
)
inferred(
    "basic_lstm with a cell alone",
    lambda x, c: C.basic_lstm(x, None, c, 3, 4, forget_bias=0.0, name="deep", **NAMED),
    WORDS,
    STACK,
)


def dropped_in_inference(x):
    outputs = [C.basic_gru(x, None, 3, 2, None, 0.4), C.basic_lstm(x, None, None, 3, 2, None, 0.4)]
    for block in fluid.default_main_program().blocks:
        for op in block.ops:
            if op.type == "dropout":
                op._set_attr("is_test", True)
    return outputs


inferred("dropout in inference", dropped_in_inference, WORDS)


def embed(ids):
    return fluid.embedding(ids, [6, 2], param_attr="words") * 3


def logits(x):
    return learned(x, 6) * 3


def taught(x, h, n, time_major=False, **options):
    helper = L.TrainingHelper(learned(x), n, time_major)
    decoder = L.BasicDecoder(L.GRUCell(3), helper, partial(learned, size=6))
    return L.dynamic_decode(decoder, learned(h, 3), return_length=True, **options)


trained("TrainingHelper", taught, WORDS, STATE, LENGTHS, steps=2)
trained("impute_finished", partial(taught, impute_finished=True), WORDS, STATE, LENGTHS)
inferred(
    "TrainingHelper time major",
    partial(taught, time_major=True, output_time_major=True),
    floats(4, 3, 2, declared=[4, -1, 2]),
    STATE,
    given([2, 0, 3], "int32"),
)


def free_running(helper, h, starts, **options):
    decoder = L.BasicDecoder(L.LSTMCell(3), helper(embed, starts, 1), logits)
    return L.dynamic_decode(decoder, [h * 2, h * 3], 4, return_length=True, **options)


STARTS = given([0, 2, 5], "int64")
GREEDY = partial(free_running, L.GreedyEmbeddingHelper)
SAMPLED = partial(free_running, partial(L.SampleEmbeddingHelper, softmax_temperature=2.0, seed=7))
trained("greedy", GREEDY, STATE, STARTS)
inferred("greedy is_test", partial(GREEDY, is_test=True, impute_finished=True), STATE, STARTS)
inferred("sampled", SAMPLED, STATE, STARTS)


class Attending(L.RNNCell):
    def __init__(self):
        self.gru = L.GRUCell(3)

    def call(self, inputs, states, memory):
        weights = L.softmax(L.matmul(L.unsqueeze(inputs, [1]), memory, transpose_y=True))
        return self.gru(L.squeeze(L.matmul(weights, memory), [1]) + inputs, states)


def beams(h, memory, end=1, **options):
    decoder = L.BeamSearchDecoder(Attending(), 0, end, 3, embed, logits)
    memory = L.BeamSearchDecoder.tile_beam_merge_with_batch(memory, 3)
    return L.dynamic_decode(decoder, h, 5, return_length=True, memory=memory, **options)


MEMORY = floats(3, 4, 2, declared=[-1, -1, 2])
inferred("beams", beams, STATE, MEMORY)
inferred("beams is_test", partial(beams, end=2, is_test=True), STATE, MEMORY)
inferred("beams time major", partial(beams, end=3, output_time_major=True), STATE, MEMORY)
inferred("tile", lambda x: L.BeamSearchDecoder.tile_beam_merge_with_batch(x, 2), WORDS, grad=True)
