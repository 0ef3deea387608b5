"""The torchvision plugin against Python's torchvision, which runs in another process."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from isolation import LIBRARIES, ROOT, isolated
from PIL import Image, ImageOps
from torchvision.models import detection

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")

HOSTS = ROOT / "tests" / "plugins"
PACKAGE = Path(torchvision.__file__).parent

# ---- Results and gradients ----------------------------------------------------------------------


def make_arguments(dtype):
    torch.manual_seed(0)

    def leaf(*shape):
        return torch.randn(shape).to(dtype).requires_grad_()

    rois = torch.tensor([[1, 0.5, 1, 6, 7], [0, 2, 2, 13, 9.5], [1, -2, 4, 3, 20]]).to(dtype)
    boxes = (torch.rand(20, 4) + torch.tensor([0, 0, 1, 1])).to(dtype)
    regions = {"roi_align": [2, True], "roi_pool": [], "ps_roi_align": [2], "ps_roi_pool": []}
    return {op: [leaf(2, 12, 9, 11), rois, 0.7, 2, 3, *rest] for op, rest in regions.items()} | {
        "nms": [boxes, torch.rand(20).to(dtype), 0.4],
        "box_iou_rotated": [torch.rand(3, 5).to(dtype) + 1, torch.rand(4, 5).to(dtype) + 1],
        "deform_conv2d": [
            *(leaf(2, 4, 7, 6), leaf(6, 2, 3, 2), leaf(2, 24, 4, 4), leaf(2, 12, 4, 4), leaf(6)),
            *(2, 1, 1, 0, 1, 2, 2, 2, True),
        ],
        "qnms": [(boxes * 100).byte(), torch.randperm(20).byte(), 0.4],
        "qroi_align": [
            *(torch.randint(255, (1, 2, 9, 11)).byte(), rois[1:2].byte()),
            *(0.1, 3, 1.0, 0, 0.7, 2, 3, 2, True),
        ],
    }


CASES = {
    f"{op}-{name}{'-autocast' * autocast}": {"op": op, "args": args, "autocast": autocast}
    for name, autocast in [("float32", False), ("float64", False), ("bfloat16", True)]
    for op, args in make_arguments(getattr(torch, name)).items()
    if not autocast or op in ("nms", "roi_align")
}


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """For each case: the plugin's results and gradients, and Python's."""
    expected = {}
    for name, case in CASES.items():
        with torch.autocast("cpu", enabled=case["autocast"]):
            results = getattr(torch.ops.torchvision, case["op"])(*case["args"])
        expected[name] = list(results) if isinstance(results, tuple) else [results]
        if expected[name][0].requires_grad:
            inputs = [arg for arg in case["args"] if getattr(arg, "requires_grad", False)]
            case["gradient"] = torch.randn_like(expected[name][0])
            expected[name] += torch.autograd.grad(expected[name][0], inputs, case["gradient"])
    folder = tmp_path_factory.mktemp("vision")
    torch.save(CASES, folder / "cases.pt")
    command = [sys.executable, HOSTS / "vision_host.py", folder / "cases.pt", folder / "out.pt"]
    subprocess.run(command, check=True)
    return torch.load(folder / "out.pt"), expected


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_equal_pythons(replayed, name):
    actual, expected = replayed
    torch.testing.assert_close(actual[name], expected[name], rtol=0, atol=0)


def test_the_cases_cover_every_public_op():
    names = [name.split("::") for name in torch._C._dispatch_get_all_op_names()]
    public = {op for space, op in names if space == "torchvision" and not op.startswith("_")}
    assert public == {case["op"] for case in CASES.values()}


def test_indices_follow_the_base_and_bad_arguments_are_refused():
    def host():
        import torchffi
        from torchffi import call_op, tensor

        torchffi.load_plugin("torchvision")
        images = torchffi.arange(2.0).view(2, 1, 1, 1).repeat(1, 1, 4, 4).requires_grad_()
        regions = {"roi_align": [2, False], "roi_pool": [], "ps_roi_align": [2], "ps_roi_pool": []}

        def pool(op, box, size=1, source=images):
            result = call_op(f"torchvision::{op}", source, tensor([box]), 1, size, 1, *regions[op])
            return result if op == "roi_align" else result[0]

        for op in regions:
            for base in 0, 1:
                with torchffi.index_base(base):
                    assert [pool(op, [base + i, 0.0, 0, 2, 2]).item() for i in (0, 1)] == [0, 1]
                    images.grad = None
                    pool(op, [base + 1, 0.0, 0, 2, 2]).backward()
                    assert [part.sum().item() for part in images.grad] == pytest.approx([0, 1])
                    for index in base - 1, base + 2, -5, 1e6:
                        for mode in torchffi.enable_grad, torchffi.inference_mode:
                            with mode(), pytest.raises(IndexError):
                                pool(op, [index, 0.0, 0, 2, 2])
                    with pytest.raises(torchffi.Error, match="index"):
                        pool(op, [base + 0.5, 0.0, 0, 2, 2])
            for cause, arguments in {
                "holds nan": [[0, float("nan"), 0, 2, 2]],
                r"rois must be \[boxes, 5\]": [[0.0, 0, 2, 2]],
                "must be positive": [[0.0, 0, 0, 2, 2], 0],
                "overflows": [[0.0, -3e38, 0, 3e38, 2]],
                "input must be": [[0.0, 0, 0, 2, 2], 1, torchffi.zeros(1, 1, 0, 4)],
            }.items():
                with pytest.raises(ValueError, match=cause):
                    pool(op, *arguments)
        with pytest.raises(ValueError, match="stride_h must be positive"):
            call_op("torchvision::deform_conv2d", *[images] * 5, 0, 1, 0, 0, 1, 1, 1, 1, False)
        boxes = tensor([[0.0, 0, 2, 2], [0, 0, 2, 2], [5, 5, 6, 6]])
        with torchffi.index_base(1):
            assert call_op("torchvision::nms", boxes, tensor([0.1, 0.9, 0.5]), 0.5).tolist() == [
                2,
                3,
            ]

    isolated(host)


def test_arguments_that_overflow_a_kernels_indices_are_refused():
    def host():
        import torchffi
        from torchffi import call_op, ones, tensor

        def refused(cause, op, *args):
            with pytest.raises(torchffi.Error, match=cause):
                call_op(f"torchvision::{op}", *args)

        torchffi.load_plugin("torchvision")
        image, one = ones(1, 1, 3, 3), ones(1)
        small, large = (tensor([[0.0, 0, 0, side, side]]) for side in (2, 65536))
        refused("samples", "roi_align", image, large, 1, 1, 1, 0, False)
        refused("samples", "roi_align", image, small, 1, 1, 1, 65536, False)
        refused("overflows", "roi_align", image.half(), small.half(), 30000, 1, 1, 2, False)
        refused(
            "samples", "qroi_align", image.byte(), small.byte(), 1, 0, 32768, 0, 1, 1, 1, 0, False
        )
        assert call_op("torchvision::roi_align", image, large, 1, 1, 1, 2, False).item() == 0

        refused("split the batch", "roi_pool", image.expand(1, 2**28, 3, 3), small, 1, 1, 1)
        refused("split the batch", "roi_pool", image.expand(1, 2, 3, 3), small, 1, 2**15, 2**15)

        options = one, one, 1, 1, 0, 0, 1, 1, 1, 1, False
        offset = tensor([float("nan"), 0] * 9).view(1, 18, 1, 1)
        refused("offset holds NaN", "deform_conv2d", image, image, offset, *options)
        shapes = (32, 256, 202, 202), (1, 256, 3, 3), (32, 18, 200, 200)
        refused("split the batch", "deform_conv2d", *map(one.expand, shapes), *options)

    isolated(host)


def test_a_gradient_that_torchvision_lacks_is_an_error():
    def host():
        import torchffi
        from torchffi import call_op

        torchffi.load_plugin("torchvision")
        boxes = torchffi.ones(1, 5, requires_grad=True)
        with pytest.raises(torchffi.Error, match="box_iou_rotated has no backward formula"):
            call_op("torchvision::box_iou_rotated", boxes, boxes).sum().backward()
        x = torchffi.ones(2, 1, 4, 4, requires_grad=True)
        y = call_op("torchvision::roi_align", x, boxes.detach(), 1, 2, 2, 2, False)
        (first,) = torchffi.autograd.grad((y * y).sum(), [x], create_graph=True)
        with pytest.raises(torchffi.Error, match="_roi_align_backward has no backward formula"):
            first.sum().backward()

    isolated(host)


# ---- Loading ------------------------------------------------------------------------------------


@pytest.mark.parametrize("plugin_first", [True, False])
def test_it_works_beside_pythons_torchvision(plugin_first):
    def host(plugin_first):
        if not plugin_first:
            import torchvision
        import torchffi

        torchffi.load_plugin("torchvision")
        import torch
        import torchvision

        for module, roi_align in [
            (torch, torchvision.extension.torch.ops.torchvision.roi_align),
            (torchffi, torchffi.op("torchvision::roi_align")),
        ]:
            x = module.ones(1, 1, 4, 4, dtype=module.bfloat16, requires_grad=True)
            with module.autocast("cpu"):
                y = roi_align(x, module.tensor([[0.0, 0, 0, 2, 2]]), 1.0, 1, 1, 2, False)
            y.sum().backward()
            assert (y.dtype, y.item(), x.grad.sum().item()) == (module.bfloat16, 1, 1)

    isolated(host, plugin_first)


def refused(cause):
    import torchffi

    with pytest.raises(torchffi.Error, match=cause):
        torchffi.load_plugin("torchvision")
    assert not torchffi.call_op("torchffi::ops", "image::*")
    assert torchffi.ones(2).sum().item() == 2


def test_a_missing_torchvision_is_named(tmp_path):
    isolated(refused, r"absent/_C\.so.*No such file", TORCHFFI_TORCHVISION=tmp_path / "absent")


@pytest.mark.parametrize("pin", ["(==2.3.1)", ">=3.0"])
def test_a_wheel_for_another_libtorch_is_refused_unopened(tmp_path, pin):
    metadata = tmp_path / "torchvision-0.1.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Requires-Dist: torchcodec==1.0\nRequires-Dist: torch {pin}\n")
    (tmp_path / "torchvision").mkdir()
    cause = rf"made for torch .*{pin.strip('(=>)')}.*libtorch {torch.__version__[:4]}"
    isolated(refused, cause, TORCHFFI_TORCHVISION=tmp_path / "torchvision")


def test_a_build_that_needs_another_libtorchs_symbols_is_refused(tmp_path):
    shutil.copy(LIBRARIES / "missing_symbol.so", tmp_path / "_C.so")
    isolated(refused, "doesn't load with libtorch.*defined_nowhere", TORCHFFI_TORCHVISION=tmp_path)


def test_a_copy_of_a_loaded_library_is_refused(tmp_path):
    def host(copy):
        import torchffi

        torchffi.load_plugin("torchvision")
        with pytest.raises(torchffi.Error, match=r"would end the process.*torchvision"):
            torchffi.load_plugin(copy)

    isolated(host, shutil.copy(PACKAGE / "_C.so", tmp_path))


# ---- Images -------------------------------------------------------------------------------------


def write_photos(folder):
    """Gives each file with the pixels that Pillow shows for it."""
    pixels = np.random.default_rng(0).integers(256, size=(6, 10, 4), dtype=np.uint8)
    image = Image.fromarray(pixels)
    modes = {"png": "1 L LA P RGB RGBA", "jpg": "L RGB CMYK", "webp": "RGB RGBA", "gif": "P"}
    for suffix, names in modes.items():
        for mode in names.split():
            for orientation in range(1, 9) if mode == "RGB" else [6]:
                exif = Image.Exif()
                exif.endian = "<>"[orientation % 2]
                exif[0x112] = orientation
                image.convert(mode).save(folder / f"é {mode}{orientation}.{suffix}", exif=exif)
    image.convert("P").save(folder / "frames.gif", save_all=True, append_images=[image.rotate(90)])
    jpeg = (folder / "é RGB6.jpg").read_bytes()
    (folder / "xmp first.jpg").write_bytes(jpeg[:2] + b"\xff\xe1\x00\x06http" + jpeg[2:])
    photos = {
        path.name: np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        for path in folder.iterdir()
    }
    Image.fromarray(pixels[..., 0].astype(np.uint16) * 257).save(folder / "deep.png")
    return photos | {"deep.png": pixels[..., [0, 0, 0]]}


@pytest.mark.filterwarnings("ignore:Palette images")
def test_read_image_gives_upright_rgb_from_any_photo(tmp_path):
    def host(folder, expected):
        import torchffi

        torchffi.load_plugin("torchvision")
        for name, pixels in expected.items():
            image = torchffi.call_op("image::read_image", f"{folder}/{name}")
            assert image.dtype == torchffi.uint8, name
            assert image.permute(1, 2, 0).tolist() == pixels, name

    photos = write_photos(tmp_path)
    isolated(host, tmp_path, {name: pixels.tolist() for name, pixels in photos.items()})


def test_the_codecs_round_trip_and_name_a_bad_file(tmp_path):
    def host(folder):
        import torchffi
        from torchffi import call_op

        torchffi.load_plugin("torchvision")
        image = torchffi.randint(256, [3, 40, 50], dtype="uint8")
        with torchffi.index_base(1):
            png = call_op("image::encode_png", image, 6)
            assert call_op("image::decode_png", png, "unchanged").equal(image)
            jpeg = call_op("image::encode_jpeg", image, 90)
            assert call_op("image::decode_image", jpeg, "gray").shape == (1, 40, 50)
        with pytest.raises(torchffi.Error, match="mode"):
            call_op("image::decode_image", jpeg, 9)
        for name, data in {"cut.png": png[:99], "cut.jpg": jpeg[:999], "text": png[20:]}.items():
            call_op("image::write_file", f"{folder}/{name}", data)
            with pytest.raises(torchffi.Error, match=f"can't decode .*{name}"):
                call_op("image::read_image", f"{folder}/{name}")
        with pytest.raises(torchffi.Error, match=r"can't read .*absent\.png"):
            call_op("image::read_image", f"{folder}/absent.png")

    isolated(host, tmp_path)


# ---- Mask R-CNN ---------------------------------------------------------------------------------


def small_mask_rcnn():
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5, stride=4), torch.nn.ReLU())
    backbone.out_channels = 8
    return detection.MaskRCNN(
        backbone,
        min_size=96,
        max_size=160,
        rpn_anchor_generator=detection.anchor_utils.AnchorGenerator(((16, 48),), ((0.5, 1, 2),)),
        rpn_post_nms_top_n_test=30,
        box_roi_pool=torchvision.ops.MultiScaleRoIAlign(["0"], 3, 2),
        box_head=detection.faster_rcnn.TwoMLPHead(8 * 3 * 3, 16),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(16, 4),
        box_detections_per_img=12,
        mask_roi_pool=torchvision.ops.MultiScaleRoIAlign(["0"], 7, 2),
        mask_head=detection.mask_rcnn.MaskRCNNHeads(8, [8], 1),
        mask_predictor=detection.mask_rcnn.MaskRCNNPredictor(8, 8, 4),
    ).eval()


@pytest.fixture(scope="module")
def detected(tmp_path_factory):
    """The scripted model, a photo, and what the unscripted model finds in it."""
    model, folder = small_mask_rcnn(), tmp_path_factory.mktemp("detection")
    script = LIBRARIES / f"mask_rcnn-{torchvision.__version__}.pt"
    if not script.exists() or script.stat().st_mtime < Path(__file__).stat().st_mtime:
        torch.jit.script(model).save(folder / "model.pt")
        shutil.move(folder / "model.pt", script)
    photo = torch.randint(1, 255, (3, 80, 120), dtype=torch.uint8)
    torchvision.io.write_png(photo, str(folder / "photo.png"))
    with torch.no_grad():
        (found,) = model([photo / 255])
    assert len(found["boxes"]) == 12
    return script, folder / "photo.png", found


@pytest.mark.parametrize(
    "host",
    [["Rscript", HOSTS / "mask_rcnn.R"], ["julia", "--startup-file=no", HOSTS / "mask_rcnn.jl"]],
    ids=["R", "Julia"],
)
def test_mask_rcnn_gives_pythons_detections(detected, tmp_path, host):
    script, photo, expected = detected
    subprocess.run([*host, script, photo, tmp_path / "found.pt"], check=True)
    torch.testing.assert_close(torch.load(tmp_path / "found.pt"), expected)


def test_the_detect_sample_gives_pythons_detections_and_draws_them(detected, tmp_path):
    script, photo, expected = detected
    least = expected["scores"][:2].mean().item()
    sample = ROOT / "build" / "samples" / "detect"
    command = [sample, script, photo, tmp_path / "out.png", str(least), tmp_path / "found.pt"]
    (line,) = subprocess.check_output(command, text=True).splitlines()
    assert line.startswith(f"label {expected['labels'][0]}  score {expected['scores'][0]:.3f}")
    torch.testing.assert_close(torch.load(tmp_path / "found.pt"), expected)

    left, top, right, bottom = expected["boxes"][0].round().int().tolist()
    outline = np.zeros((80, 120), bool)
    outline[top:bottom, left:right] = True
    outline[top + 2 : bottom - 2, left + 2 : right - 2] = False
    changed = np.array(Image.open(tmp_path / "out.png")) != np.array(Image.open(photo))
    assert outline.any()
    assert (changed.any(2) == outline).all()


def test_the_pages_command_keeps_the_two_best_boxes():
    page = (ROOT / "docs" / "torchvision.md").read_text()
    command = page.split("```sh\n")[1].split("```")[0]
    assert "[1, 2]" in subprocess.check_output(["sh", "-ec", command], text=True)
