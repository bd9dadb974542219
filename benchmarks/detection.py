"""CPU time of the detection ops at the sizes of real models. It runs on real Paddle 1.8.5 too."""

import os
import time

import numpy as np
import paddle.fluid as fluid

# These time compiled steps, so the first one waits for its code.
os.environ.setdefault("FLUID_COMPAT_TIER", "whole")
L, random = fluid.layers, np.random.RandomState(0)


def fed(feed, array, lengths=None):
    var = fluid.data(f"in{len(feed)}", [-1, *array.shape[1:]], str(array.dtype), int(bool(lengths)))
    var.stop_gradient = False
    feed[var.name] = (
        fluid.create_lod_tensor(array, [lengths], fluid.CPUPlace()) if lengths else array
    )
    return var


def noise(*shape):
    return random.rand(*shape).astype("float32")


def boxes(count, image, side):
    starts = noise(count, 2) * (image - side)
    return np.hstack([starts, starts + side * (0.2 + 0.8 * noise(count, 2))])


def pooling(layer):
    def build(feed):
        x = fed(feed, noise(1, 256, 50, 50))
        out = layer(x, fed(feed, boxes(512, 800, 400), [512]), 7, 7, 1 / 16)
        return fluid.gradients(L.reduce_sum(out * out), x)

    return build


def suppression(feed):
    scores = fed(feed, noise(1, 80, 10647) ** 2000)
    return L.multiclass_nms(fed(feed, boxes(10647, 416, 150)[None]), scores, 0.01, 1000, 100, 0.45)


def proposals(feed):
    scores = fed(feed, noise(1, 15, 50, 50))
    anchors = L.anchor_generator(scores, [32, 64, 128, 256, 512], [0.5, 1, 2], stride=[16, 16])
    offsets, info = fed(feed, noise(1, 60, 50, 50) - 0.5), fed(feed, np.float32([[800, 800, 1]]))
    return L.generate_proposals(scores, offsets, info, *anchors, 12000, 2000, 0.7)


def ssd(feed):
    heads = [fed(feed, noise(8, 8732, width)) for width in (4, 21)]
    truth = fed(feed, boxes(40, 1, 0.5), [5] * 8), fed(feed, np.ones((40, 1), "int32"), [5] * 8)
    priors = fed(feed, boxes(8732, 1, 0.5)), fed(feed, noise(8732, 4) + 0.1)
    return fluid.gradients(L.reduce_sum(L.ssd_loss(*heads, *truth, *priors)), heads)


def yolo(feed):
    x, truth = fed(feed, noise(8, 255, 52, 52)), fed(feed, noise(8, 50, 4) ** 3)
    labels, anchors = fed(feed, np.ones((8, 50), "int32")), [10, 13, 16, 30, 33, 23]
    loss = L.yolov3_loss(x, truth, labels, anchors, [0, 1, 2], 80, 0.7, 8)
    return fluid.gradients(L.reduce_sum(loss), x)


WORKLOADS = {
    "roi_align": pooling(L.roi_align),
    "roi_pool": pooling(L.roi_pool),
    "multiclass_nms": suppression,
    "generate_proposals": proposals,
    "ssd_loss": ssd,
    "yolov3_loss": yolo,
}
for name, build in WORKLOADS.items():
    program, feed, times = fluid.Program(), {}, []
    with fluid.program_guard(program, fluid.Program()):
        fetches = build(feed)
    exe = fluid.Executor(fluid.CPUPlace())
    for _ in range(4):
        start = time.process_time()
        list(map(np.array, exe.run(program, feed, fetches, return_numpy=False)))
        times.append(time.process_time() - start)
    print(f"{name:20}{min(times) * 1000:8.0f} ms")
