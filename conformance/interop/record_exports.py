"""Write tests/io/exports: small 2.x exports, each with its outputs. Run it with Paddle 2.6.2."""

import os
import shutil
import tempfile
import zipfile

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.base.proto import framework_pb2
from paddle.static import InputSpec
from paddle.vision.models import mobilenetv2, mobilenetv3, resnet

ROOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "..")
EXPORTS = os.path.join(ROOT, "tests", "io", "exports")


class Vision(nn.Layer):
    """One block each of ResNet, MobileNetV2 and MobileNetV3, and a classifier."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2D(4, 4, 3, padding="SAME"),
            nn.MaxPool2D(3, 2, 1),
            resnet.BasicBlock(4, 4),
            mobilenetv2.InvertedResidual(4, 4, 1, 2),
            mobilenetv3.InvertedResidual(4, 8, 4, 3, 1, True, nn.Hardswish, nn.BatchNorm2D),
            nn.AdaptiveAvgPool2D(1),
            nn.Flatten(),
            nn.Dropout(),
            nn.Linear(4, 3),
            nn.Softmax(),
        )

    def forward(self, x):
        return [self.layers(x)]


class Encoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(12, 8, padding_idx=0)
        self.layer = nn.TransformerEncoderLayer(8, 2, 8, activation="gelu")

    def forward(self, x):
        mask = paddle.unsqueeze((x == 0).astype("float32") * -1e4, [1, 2])
        counted = paddle.cumsum(paddle.ones_like(x), 1) - 1
        ranged = paddle.arange(paddle.shape(x)[1]).unsqueeze(0).expand_as(x)
        h = self.layer(self.words(x) + self.words(counted) - 2 * self.words(ranged), mask)
        return [paddle.tanh(h[:, 0]), h.argmax(-1), *paddle.topk(h, 2), (x > 0).sum(1)]


class Upsampling(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = nn.LayerList(
            [
                nn.Conv2DTranspose(4, 1, 3, 2, output_padding=1),
                nn.Conv2DTranspose(4, 1, 3, 2, padding=1, output_padding=[1, 0]),
                nn.GroupNorm(2, 4),
                nn.InstanceNorm2D(4),
                nn.PReLU(4),
                nn.PReLU(),
            ]
        )

    def forward(self, x):
        one, size = x[:, :1], paddle.shape(x)[2:] + 2
        results = [layer(x) for layer in self.layers]
        for mode in ("nearest", "bilinear", "bicubic"):
            results += [F.interpolate(one, scale_factor=s, mode=mode) for s in (2, [1.7, 0.7])]
            results += [F.interpolate(one, s, mode=mode) for s in (size, [3, 1], [size[0], 4])]
            results += [
                F.interpolate(x.transpose([0, 2, 3, 1]), [2, 3], None, mode, False, 0, "NHWC")
            ]
        results += [F.interpolate(one, [7, 4], None, m, True) for m in ("bilinear", "bicubic")]
        results += [F.interpolate(one, [7, 4], mode="bilinear", align_mode=1)]
        results += [F.interpolate(x[:, 0], [9], mode="linear", data_format="NCW")]
        results += [F.interpolate(x[:, None], [2, 3, 7], mode="trilinear", data_format="NCDHW")]
        modes = ("constant", "reflect", "replicate", "circular")
        results += [F.pad(one, [1, 2, 0, 1], mode, 0.5) for mode in modes]
        results += [F.pad(x, [1, 0, 0, 1], data_format="NHWC")]
        last, even = x.transpose([0, 2, 3, 1]), x[:, :, :4, :4].reshape([-1, 4, 4, 4])
        return results + [
            F.pixel_shuffle(x, 2),
            F.pixel_shuffle(last, 2, "NHWC"),
            F.pixel_unshuffle(even, 2),
            F.pixel_unshuffle(even, 2, "NHWC"),
            F.channel_shuffle(x, 2),
            F.channel_shuffle(last, 2, "NHWC"),
            F.prelu(last, x[0, :, 0, 0], "NHWC"),
            F.max_pool2d(x, 3, 2, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, exclusive=False),
            F.adaptive_avg_pool2d(x, 3),
            F.adaptive_max_pool2d(x, 2),
        ]


class Tensors(nn.Layer):
    def forward(self, x):
        batch, picks = paddle.shape(x)[0], paddle.to_tensor([2, 0])
        whole = (x * 7).astype("int64")
        edited = x.clone()
        edited[:, 1:, ::2] = 5.0
        edited[0] = x[1] * 2
        edited[:, 0, 1] = x[:, 2, 2]
        edited[:, ::-1, 3] = np.array([1, 2, 3], "float32")
        activations = [F.silu, F.mish, F.swish, F.celu, F.elu, F.relu6, F.leaky_relu, F.softplus]
        activations += [F.log_softmax, F.normalize, paddle.tril, paddle.tan, paddle.expm1]
        activations += [paddle.sinh, paddle.cosh, paddle.isnan, paddle.isinf, paddle.isfinite]
        return [function(x) for function in activations] + [
            edited,
            F.softplus(x, 2, 1),
            F.gelu(x, True),
            paddle.log2(x * x),
            paddle.log10(x * x),
            paddle.logsumexp(x, [0, 2]),
            paddle.matmul(x, x, transpose_y=True),
            paddle.matmul(x, x[0], transpose_x=True),
            paddle.matmul(x, x[0, 0]),
            paddle.bmm(x, x.transpose([0, 2, 1])),
            paddle.einsum("bij,bkj->bik", x, x),
            x[:1].expand([batch, -1, -1]),
            x[0, 0].expand([2, 4]),
            paddle.tile(x, [2, 1]),
            paddle.tile(x[0, 0], [batch, 2]),
            x.reshape([batch, -1]),
            x.flatten(0, 1),
            x[:, ::2],
            x[:, :1].squeeze([1, 2]),
            paddle.roll(x, [1, -1], [1, 2]),
            paddle.roll(x, 2),
            paddle.flip(x, [1, -1]),
            paddle.gather(x, picks, 1),
            paddle.index_select(x, picks, 2),
            paddle.take_along_axis(x, x.argsort(1), 1),
            paddle.repeat_interleave(x, 2, 1),
            paddle.where(x > 0, x, -2 * x),
            ~(x > 0) | (x > 1) & (x < 2) ^ (x < 1.5),
            x.argmax(1, keepdim=True),
            x.argmin(-1, dtype="int32"),
            *paddle.topk(x, 2, 1, largest=False),
            *paddle.unbind(x, 1),
            *paddle.split(x, [1, 3], 2),
            *paddle.meshgrid(x[0, 0], x[0, :, 0]),
            x.cumsum(),
            x.std(-1),
            paddle.linalg.norm(x, 1, 2),
            paddle.linalg.norm(x, np.inf, 1, True),
            paddle.clip(x, 0, 1) ** 2,
            paddle.full([batch, 2], 1.5),
            paddle.linspace(0, 1, 4),
            F.one_hot(x.argmax(-1), 4),
            whole // 3,
            whole % 3,
            whole / 2,
            x[0, :, :1] - x,
            x[:, :1] * x[..., :1],
            x[0, 0] < x,
            x[:, None, -2:9, ::-1],
            x[:, :, 2:-9:-1],
            x[:, -1, ::2],
            x[:, :, batch::-1],
            x[:, -9:-1],
            x[:, -1],
            x % -0.7,
            (whole * 0.5).round(),
            whole.clip(-2, 2),
            x.max([0, 2], keepdim=True),
            (x > 0).any(-1),
            x.argsort(-1, descending=True),
            paddle.masked_fill(x, x[0] > 0, -1e9),
        ]


class Scalars(nn.Layer):
    """Rank-0 tensors, which Fluid does not have."""

    def forward(self, x):
        mean, top, index = x.mean(), x.max(), x[0, 0].argmax()
        return [
            mean,
            x.argmax(),
            x[0, 1, 2],
            x - mean,
            mean * top,
            mean.unsqueeze(0),
            mean.unsqueeze([0, 1]),
            paddle.stack([mean, top]),
            paddle.stack([mean, top], -1),
            paddle.gather(x, index, 2),
            paddle.gather(x[0, 0], index),
            F.one_hot(index, 4),
            x[0, :1, :1].squeeze(),
            x[:1, :1, :1].reshape([]),
            mean.expand([2]),
            mean.flatten(),
            paddle.matmul(x[0, 0], x[0, 1]),
            paddle.logsumexp(x),
            paddle.linalg.norm(x),
            paddle.numel(x),
            paddle.full([], 2.0) + paddle.to_tensor(1.5),
        ]


def export(name, layer, x, free_axes, folder):
    layer.eval()
    for parameter in layer.parameters():
        low = 0.5 if parameter.stop_gradient else -0.6  # Variances must be positive.
        parameter.set_value(np.random.uniform(low, low + 1.2, parameter.shape).astype("float32"))
    shape = [None if axis in free_axes else size for axis, size in enumerate(x.shape)]
    prefix = os.path.join(folder, name)
    paddle.jit.save(layer, prefix, [InputSpec(shape, str(x.dtype), "x")])
    paddle.enable_static()
    exe = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        loaded, _, fetches = paddle.static.load_inference_model(prefix, exe)
        outputs = exe.run(loaded, {"x": x}, fetches)
    paddle.disable_static()
    with open(prefix + ".pdmodel", "rb") as file:
        program = framework_pb2.ProgramDesc.FromString(file.read())
    for op in program.blocks[0].ops:  # Call stacks hold the paths of this machine.
        for attr in [attr for attr in op.attrs if attr.name == "op_callstack"]:
            op.attrs.remove(attr)
    np.savez(prefix + ".npz", *outputs, x=x)
    with zipfile.ZipFile(
        os.path.join(EXPORTS, name + ".zip"), "w", zipfile.ZIP_DEFLATED
    ) as archive:
        archive.writestr("model.pdmodel", program.SerializeToString())
        archive.write(prefix + ".npz", "recorded.npz")
        if layer.parameters():
            archive.write(prefix + ".pdiparams", "model.pdiparams")


def main():
    shutil.rmtree(EXPORTS, ignore_errors=True)
    os.makedirs(EXPORTS)
    np.random.seed(0)
    image, block = (np.random.randn(*s).astype("float32") for s in [(2, 4, 6, 5), (2, 3, 4)])
    with tempfile.TemporaryDirectory() as folder:
        export("vision", Vision(), image, [0], folder)
        export("encoder", Encoder(), np.array([[3, 9, 4, 0], [1, 11, 0, 0]]), [0, 1], folder)
        export("upsampling", Upsampling(), image[:1], [0, 2, 3], folder)
        export("tensors", Tensors(), block, [0], folder)
        export("scalars", Scalars(), block, [0], folder)


if __name__ == "__main__":
    main()
