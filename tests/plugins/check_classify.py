"""The classify sample on pretrained weights, which this downloads into build/models."""

import subprocess
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torchvision
from torchvision.transforms.v2 import functional

BUILD = Path(__file__).parents[2] / "build"
PHOTOS = BUILD / "models" / "classify-tools" / "skimage" / "data"
WEIGHTS = BUILD / "models" / "resnet18.a1_in1k"
LABELS = BUILD / "models" / "imagenet.txt"
CLASSES = torchvision.models.ResNet18_Weights.DEFAULT.meta["categories"]


@pytest.fixture(scope="module")
def model():
    path = WEIGHTS / "model.safetensors"
    if not path.exists():
        huggingface_hub.hf_hub_download("timm/resnet18.a1_in1k", path.name, local_dir=WEIGHTS)
    LABELS.write_text("".join(f"{name}\n" for name in CLASSES))
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(safetensors.torch.load_file(path))
    return network


@pytest.mark.parametrize(
    ("photo", "subjects"),
    [("chelsea.png", {"tabby", "tiger cat", "Egyptian cat"}), ("coffee.png", {"espresso", "cup"})],
)
def test_the_sample_names_a_photo_as_pytorch_does(model, photo, subjects):
    image = torchvision.io.decode_image(PHOTOS / photo, "RGB") / 255
    image = functional.resize(image, [235], torchvision.transforms.InterpolationMode.BICUBIC)
    image = functional.center_crop(image, [224])
    image = functional.normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    chances, classes = model(image[None])[0].softmax(0).topk(5)

    command = [BUILD / "samples" / "classify", WEIGHTS, LABELS, PHOTOS / photo]
    lines = [line.split("%  ") for line in subprocess.check_output(command, text=True).splitlines()]
    assert lines[0][1] in subjects
    assert [name for _, name in lines] == [CLASSES[i] for i in classes]
    assert [float(chance) for chance, _ in lines] == pytest.approx(
        (100 * chances).tolist(), abs=0.01
    )
