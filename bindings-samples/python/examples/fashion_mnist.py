"""Trains a small convolutional network on Fashion-MNIST, with a checkpoint to resume from."""

import argparse
import gzip
import sys
from pathlib import Path

import torchffi as T
from torchffi import Tensor
from torchffi.params import Store

BATCH = 100
LAYERS = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "fc1": (128, 1568), "fc2": (10, 128)}


def read_set(folder: Path, name: str, limit: int | None) -> tuple[Tensor, Tensor]:
    def read(kind: str, header: int) -> Tensor:
        with gzip.open(folder / f"{name}-{kind}-ubyte.gz") as file:
            return T.frombuffer(file.read(), dtype=T.uint8, offset=header)

    images, labels = read("images-idx3", 16).view(-1, 1, 28, 28), read("labels-idx1", 8).long()
    return images[:limit], labels[:limit]


def layer(store: Store, name: str) -> tuple[Tensor, Tensor]:
    shape = LAYERS[name]
    return store.get(f"{name}.weight", shape), store.get(f"{name}.bias", shape[:1])


def network(store: Store, images: Tensor) -> Tensor:
    x: Tensor = images.float() / 255
    x = T.max_pool2d(T.conv2d(x, *layer(store, "conv1"), padding=1).relu(), 2)
    x = T.max_pool2d(T.conv2d(x, *layer(store, "conv2"), padding=1).relu(), 2)
    x = T.linear(x.flatten(1), *layer(store, "fc1")).relu()
    x = T.linear(x, *layer(store, "fc2"))
    return x


def train(
    store: Store, optimizer: T.optim.Adam, images: Tensor, labels: Tensor, epoch: int
) -> None:
    optimizer.param_groups[0]["lr"] = 0.004 * 0.3**epoch
    T.manual_seed(epoch)
    batches = T.randperm(len(images)).split(BATCH)
    for done, ids in enumerate(batches, 1):
        optimizer.zero_grad()
        loss = T.cross_entropy(network(store, images[ids]), labels[ids])
        loss.backward()
        optimizer.step()
        bar = "#" * (30 * done // len(batches))
        print(f"\repoch {epoch + 1} [{bar:30}] loss {loss:.3f}", end="", file=sys.stderr)
    print(file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--checkpoint", type=Path, default="fashion_mnist.pt")
    parser.add_argument("--epochs", type=int, default=2, help="train until this many are done")
    parser.add_argument("--limit", type=int, help="use only this many images of each set")
    parser.add_argument("--predictions", type=Path, help="save the test set's logits here")
    options = parser.parse_args()

    T.manual_seed(0)
    saved = T.load(options.checkpoint) if options.checkpoint.exists() else {}
    store = Store(saved.get("model"))
    optimizer = T.optim.Adam([weights for name in LAYERS for weights in layer(store, name)])
    if saved:
        optimizer.load_state_dict(saved["optimizer"])

    images, labels = read_set(options.data, "train", options.limit)
    for epoch in range(saved.get("epoch", 0), options.epochs):
        train(store, optimizer, images, labels, epoch)
        state = {"model": store.state_dict(), "optimizer": optimizer.state_dict()}
        T.save(state | {"epoch": epoch + 1}, options.checkpoint)

    images, labels = read_set(options.data, "t10k", options.limit)
    with T.no_grad():
        logits = T.cat([network(store, batch) for batch in images.split(BATCH)])
    if options.predictions:
        T.save({"logits": logits}, options.predictions)
    print(f"test accuracy {(logits.argmax(1) == labels).double().mean():.4f}")


if __name__ == "__main__":
    main()
