"""Time to build a BERT-base training graph. Run it under `fluid-compat run`, and on real Paddle."""

import time

import paddle.fluid as fluid

L = fluid.layers


def heads(x):
    return L.transpose(L.reshape(L.fc(x, 768, 2), [0, 0, 12, 64]), [0, 2, 1, 3])


def seconds_to_build(layers):
    start = time.perf_counter()
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        x = fluid.embedding(fluid.data("words", [None, 128], "int64"), [30522, 768])
        for _ in range(layers):
            weights = L.softmax(L.matmul(heads(x), heads(x), transpose_y=True, alpha=0.125))
            mixed = L.transpose(L.matmul(L.dropout(weights, 0.1), heads(x)), [0, 2, 1, 3])
            x = L.layer_norm(x + L.fc(L.reshape(mixed, [0, 0, 768]), 768, 2), begin_norm_axis=2)
            wide = L.fc(x, 3072, 2, act="gelu")
            x = L.layer_norm(x + L.dropout(L.fc(wide, 768, 2), 0.1), begin_norm_axis=2)
        fluid.optimizer.Adam(1e-4).minimize(L.mean(x))
    return time.perf_counter() - start


if __name__ == "__main__":
    print(f"12 layers: {seconds_to_build(12):.2f} s; 120 layers: {seconds_to_build(120):.2f} s")
