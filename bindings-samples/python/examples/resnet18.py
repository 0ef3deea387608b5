"""Classifies a photo with a pretrained ResNet-18, written on call_op and the parameter store."""

import argparse
import importlib
from pathlib import Path

import torchffi as T
from torchffi import Tensor, call_op
from torchffi.params import Store

WIDTHS = (64, 128, 256, 512)


def convolve(store: Store, x: Tensor, width: int, size: int, stride: int) -> Tensor:
    weight = store.get("weight", (width, x.shape[1], size, size))
    y: Tensor = call_op("conv2d", x, weight, stride=stride, padding=size // 2)
    return y


def normalize(store: Store, x: Tensor) -> Tensor:
    shape = (x.shape[1],)
    weight, bias = store.get("weight", shape, init="ones"), store.get("bias", shape)
    mean = store.get("running_mean", shape, buffer=True)
    variance = store.get("running_var", shape, buffer=True, init="ones")
    store.get("num_batches_tracked", (), buffer=True, optional=True)
    settings = {"training": False, "momentum": 0.1, "eps": 1e-5, "cudnn_enabled": True}
    y: Tensor = call_op("batch_norm", x, weight, bias, mean, variance, **settings)
    return y


def block(store: Store, x: Tensor, width: int) -> Tensor:
    """Two convolutions around a shortcut. A block that widens also halves the resolution."""
    stride = width // x.shape[1]
    y = normalize(store / "bn1", convolve(store / "conv1", x, width, 3, stride))
    y = normalize(store / "bn2", convolve(store / "conv2", call_op("relu", y), width, 3, 1))
    if stride > 1:
        x = normalize(store / "downsample.1", convolve(store / "downsample.0", x, width, 1, stride))
    out: Tensor = call_op("relu", x + y)
    return out


def resnet18(store: Store, images: Tensor) -> Tensor:
    """The logits of ImageNet's 1,000 classes, for images of shape [batch, 3, height, width]."""
    x = normalize(store / "bn1", convolve(store / "conv1", images, WIDTHS[0], 7, 2))
    x = call_op("max_pool2d", call_op("relu", x), 3, stride=2, padding=1)
    for number, width in enumerate(WIDTHS, 1):
        for index in range(2):
            x = block(store / f"layer{number}" / index, x, width)
    weight, bias = store.get("fc.weight", (1000, WIDTHS[-1])), store.get("fc.bias", (1000,))
    logits: Tensor = call_op("linear", call_op("mean", x, (2, 3)), weight, bias)
    return logits


def find_weights(model: str) -> Path:
    """A folder or file as it is, or else the weights of this model on Hugging Face."""
    if Path(model).exists():
        return Path(model)
    hub = importlib.import_module("huggingface_hub")  # needed only to download
    return Path(hub.hf_hub_download(model, "model.safetensors"))


def read_photo(path: Path) -> Tensor:
    """The middle 224 by 224 pixels, once the shorter side is 235, scaled as in training."""
    T.load_plugin("torchvision")
    pixels = call_op("image::read_image", path)[None] / 255
    height, width = (side * 235 // min(pixels.shape[2:]) for side in pixels.shape[2:])
    pixels = call_op("interpolate", pixels, (height, width), mode="bicubic", antialias=True)
    top, left = (height - 224) // 2, (width - 224) // 2
    mean, deviation = T.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    photo: Tensor = (pixels[..., top : top + 224, left : left + 224] - mean) / deviation
    return photo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="a name, folder or file")
    options = parser.parse_args()

    store = Store(find_weights(options.model))
    with T.no_grad():
        chances, classes = resnet18(store, read_photo(options.photo))[0].softmax(0).topk(5)
    store.finish()
    for chance, number in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"class {number:3}  {chance:.4f}")


if __name__ == "__main__":
    main()
