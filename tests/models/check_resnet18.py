"""The real ResNet-18 gives PyTorch's logits, from each kind of file. This downloads 47 MB."""

import subprocess
import sys
from pathlib import Path

import pytest
import resnet18 as sample
import safetensors.torch
import torch
import torchffi
import torchvision
from torchffi.params import Store

NAME = "timm/resnet18.a1_in1k"
BUILT = Path(__file__).parents[2] / "build/models"
PHOTOS = BUILT / "classify-tools/skimage/data"
CAT, COFFEE = PHOTOS / "chelsea.png", PHOTOS / "coffee.png"
CLASSES = torchvision.models.ResNet18_Weights.DEFAULT.meta["categories"]

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.fixture(scope="module")
def model():
    model = torchvision.models.resnet18().eval().requires_grad_(False)
    model.load_state_dict(safetensors.torch.load_file(sample.find_weights(NAME)))
    return model


@pytest.fixture(scope="module")
def images():
    return torchffi.cat([sample.read_photo(CAT), sample.read_photo(COFFEE)]).contiguous()


def assert_logits(logits, model, images):
    expected = model(torch.from_dlpack(images))
    torch.testing.assert_close(torch.from_dlpack(logits.detach()), expected, rtol=0, atol=1e-4)


def test_from_safetensors(model, images):
    store = Store(sample.find_weights(NAME))
    assert_logits(sample.resnet18(store, images), model, images)
    store.finish()


def test_from_a_folder_with_a_state_dict(model, images, tmp_path):
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    store = Store(sample.find_weights(str(tmp_path)))
    assert_logits(sample.resnet18(store, images), model, images)
    store.finish()


def test_from_torchscript(model, images, tmp_path):
    torch.jit.script(model).save(tmp_path / "resnet18.pt")
    assert_logits(torchffi.jit.load(tmp_path / "resnet18.pt")(images), model, images)


def test_from_a_compiled_package(model, images):
    path = BUILT / f"resnet18-{torch.__version__}.pt2"
    if not path.exists():
        program = torch.export.export(model, (torch.from_dlpack(images),))
        draft = str(path.with_suffix(".draft.pt2"))
        Path(torch._inductor.aoti_compile_and_package(program, package_path=draft)).rename(path)
    assert_logits(torchffi.aoti.load(path)(images), model, images)


def test_the_command_sees_a_cat():
    printed = subprocess.check_output([sys.executable, sample.__file__, CAT], text=True)
    assert len(printed.splitlines()) == 5
    assert CLASSES[int(printed.split()[1])] in ("tabby", "tiger cat", "Egyptian cat")
