"""The short form of the Fashion-MNIST samples, against the same training written in PyTorch."""

import gzip
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from fashion_mnist_runs import COMMANDS, run
from torch import nn

DATA = Path("/usr/share/datasets/fashion-mnist")
LIMIT = 1000
SHORT = ("--limit", str(LIMIT))
every_host = pytest.mark.parametrize("host", COMMANDS)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 16, 3, padding=1), nn.Conv2d(16, 32, 3, padding=1)
        self.fc1, self.fc2 = nn.Linear(1568, 128), nn.Linear(128, 10)

    def forward(self, images):
        x = F.max_pool2d(self.conv1(images.float() / 255).relu(), 2)
        x = F.max_pool2d(self.conv2(x).relu(), 2)
        return self.fc2(self.fc1(x.flatten(1)).relu())


def read_set(name):
    def read(kind, header, size):
        with gzip.open(DATA / f"{name}-{kind}-ubyte.gz") as file:
            return torch.tensor(list(file.read(header + size)[header:]))

    images = read("images-idx3", 16, LIMIT * 784).view(-1, 1, 28, 28)
    return images, read("labels-idx1", 8, LIMIT)


def load(path):
    return torch.load(path, weights_only=True)


def resume_in_pytorch(checkpoint):
    """Trains the next epoch of a checkpoint, and returns the weights."""
    saved, network = load(checkpoint), Network()
    network.load_state_dict(saved["model"])
    optimizer = torch.optim.Adam(network.parameters())
    optimizer.load_state_dict(saved["optimizer"])
    optimizer.param_groups[0]["lr"] = 0.004 * 0.3 ** saved["epoch"]
    images, labels = read_set("train")
    torch.manual_seed(saved["epoch"])
    for ids in torch.randperm(LIMIT).split(100):
        optimizer.zero_grad()
        F.cross_entropy(network(images[ids]), labels[ids]).backward()
        optimizer.step()
    return network.state_dict()


def assert_nearly_same(weights, expected):
    """For sums taken in another order: Adam magnifies rounding where a gradient is near zero. An
    epoch moves the average weight by about 0.003."""
    assert list(weights) == list(expected)
    for name, value in weights.items():
        assert (value - expected[name]).abs().mean() < 1e-4, name


def assert_same_as_in_c(checkpoint, c_checkpoint):
    """To the bit, which also shows that libtorch didn't bind to R's own BLAS."""
    weights, expected = load(checkpoint)["model"], load(c_checkpoint)["model"]
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Sums are then taken in one order, and two ranks don't fight over the cores."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def peaks():
    """The peak memory of each run that `trained` made, by checkpoint."""
    return {}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, peaks):
    """Gives the checkpoint of a host's unbroken run of some epochs."""
    folder = tmp_path_factory.mktemp("checkpoints")

    def checkpoint(host, epochs):
        path = folder / f"{host}-{epochs}.pt"
        if not path.exists():
            result = run(host, path, *SHORT, "--epochs", str(epochs))
            assert result.accuracy > 0.5
            peaks[path] = result.peak_megabytes
        return path

    return checkpoint


@pytest.mark.parametrize("host", ["Python", "R", "Julia"])
def test_every_host_trains_the_same_weights(host, trained):
    assert load(trained(host, 1))["epoch"] == 1
    assert_same_as_in_c(trained(host, 1), trained("C", 1))


@every_host
def test_a_resumed_run_equals_an_unbroken_one_and_memory_stays_flat(host, trained, peaks, tmp_path):
    checkpoint = Path(shutil.copy(trained(host, 1), tmp_path))
    # Starting over would reach the same weights too, but lose this mark, which float32 ignores.
    marked = load(checkpoint)
    marked["optimizer"]["param_groups"][0]["eps"] = 1e-8 * (1 + 1e-12)
    torch.save(marked, checkpoint)
    longer = run(host, checkpoint, *SHORT, "--epochs", "5")
    assert load(checkpoint)["optimizer"]["param_groups"][0]["eps"] > 1e-8
    assert_same_as_in_c(checkpoint, trained("C", 5))
    # A step's tensors take about 20 MB, and this run had 30 steps more.
    assert longer.peak_megabytes < peaks[trained(host, 1)] + 150


def test_pytorch_resumes_a_checkpoint_of_r_as_the_samples_do(trained):
    assert_nearly_same(load(trained("C", 2))["model"], resume_in_pytorch(trained("R", 1)))


def test_a_checkpoint_of_r_predicts_the_same_in_julia_and_pytorch(trained, tmp_path):
    checkpoint, predictions = trained("R", 1), tmp_path / "predictions.pt"
    julia = run("Julia", checkpoint, *SHORT, "--epochs", "0", "--predictions", predictions)
    network, (images, labels) = Network(), read_set("t10k")
    network.load_state_dict(load(checkpoint)["model"])
    with torch.no_grad():
        expected = torch.cat([network(batch) for batch in images.split(100)])
    torch.testing.assert_close(load(predictions)["logits"], expected)
    assert julia.accuracy == pytest.approx((expected.argmax(1) == labels).double().mean().item())


def test_two_ranks_on_half_a_batch_each_train_as_one_process_does(trained, tmp_path):
    expected = load(trained("C", 1))["model"]
    run("C", tmp_path / "shared.pt", *SHORT, "--epochs", "1", "--mpi", ranks=2)
    assert_nearly_same(load(tmp_path / "shared.pt")["model"], expected)


def test_a_missing_data_folder_is_named(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        run("C", tmp_path / "unused.pt", "--data", tmp_path / "nowhere")
    assert "nowhere/train-images-idx3-ubyte.gz" in capfd.readouterr().err
