"""Image helpers from before Fluid. Arrays are CHW or HW, unless a function says otherwise.

There is no `__all__`, since readers get `np` and `Image` from `import *`.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image


def load_image(img_path: Any, is_color: bool = True) -> Any:
    """A Pillow image, in the file's own mode."""
    with Image.open(img_path) as opened:
        opened.load()
    return opened


def decode_jpeg(jpeg_string: bytes) -> np.ndarray:
    """The pixels of an encoded image."""
    pixels = np.array(Image.open(io.BytesIO(jpeg_string)))
    return np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 else pixels


def resize_image(img: Any, target_size: int) -> Any:
    """A Pillow image, scaled so that its shorter side has this length."""
    factor = target_size / min(img.size)
    return img.resize([round(side * factor) for side in img.size], Image.Resampling.LANCZOS)


def flip(im: np.ndarray) -> np.ndarray:
    """The mirror image."""
    return im[..., ::-1]


def _square(im: np.ndarray, top: int, left: int, size: int) -> np.ndarray:
    return im[..., top : top + size, left : left + size]


def crop_img(im: np.ndarray, inner_size: int, color: bool = True, test: bool = True) -> np.ndarray:
    """The central square, padded with zeros to fit. For training, a random one, or mirrored."""
    lacking = [max(inner_size - side, 0) for side in im.shape[-2:]]
    widths = [(0, 0)] * bool(color) + [(count // 2, count - count // 2) for count in lacking]
    padded = np.pad(im.astype(np.float64), widths)
    spare = [side - inner_size for side in padded.shape[-2:]]
    top, left = (count // 2 if test else np.random.randint(count + 1) for count in spare)
    square = _square(padded, top, left, inner_size)
    return square if test or np.random.randint(2) else flip(square)


def preprocess_img(
    im: np.ndarray, img_mean: Any, crop_size: int, is_train: bool, color: bool = True
) -> np.ndarray:
    """The crop less the mean, as a vector."""
    return (crop_img(im, crop_size, color, not is_train) - img_mean).ravel()


def load_meta(meta_path: Any, mean_img_size: int, crop_size: int, color: bool = True) -> np.ndarray:
    """The centre of the mean image that an .npz file holds as `data_mean`."""
    shape = [3] * bool(color) + [mean_img_size] * 2
    with np.load(meta_path) as arrays:
        mean = arrays["data_mean"].reshape(shape)
    margin = (mean_img_size - crop_size) // 2
    return _square(mean, margin, margin, crop_size).astype(np.float32)


def oversample(img: Sequence[np.ndarray], crop_dims: Sequence[int]) -> np.ndarray:
    """Ten crops of each HWC image: four corners and the centre, and then their mirrors."""
    height, width = crop_dims
    crops = []
    for image in img:
        low, right = image.shape[0] - height, image.shape[1] - width
        origins = (0, 0), (0, right), (low, 0), (low, right), (low // 2, right // 2)
        five = [image[top : top + height, left : left + width] for top, left in origins]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, np.float32)


class ImageTransformer:
    """Reorders an image's axes, then its channels, and then subtracts a mean."""

    def __init__(
        self,
        transpose: Any = None,
        channel_swap: Any = None,
        mean: Any = None,
        is_color: bool = True,
    ) -> None:
        self.transpose, self.channel_swap, self.is_color = transpose, channel_swap, is_color
        self.set_mean(mean)

    def set_transpose(self, order: Any) -> None:
        self.transpose = order

    def set_channel_swap(self, order: Any) -> None:
        self.channel_swap = order

    def set_mean(self, mean: Any) -> None:
        """A whole image, or one number for each channel."""
        self.mean = np.reshape(mean, (-1, 1, 1)) if np.ndim(mean) == 1 else mean

    def transformer(self, data: np.ndarray) -> np.ndarray:
        data = data if self.transpose is None else data.transpose(self.transpose)
        data = data if self.channel_swap is None else data[list(self.channel_swap)]
        return data if self.mean is None else (data - self.mean).astype(np.result_type(data, 1.0))
