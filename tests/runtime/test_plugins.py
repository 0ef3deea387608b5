"""Unmodified libtorch extensions, plugins in TorchScript, and the page on writing a plugin."""

import math
import re
import shutil
import subprocess

import pytest
import torch
from isolation import LIBRARIES, ROOT, isolated

EXTENSION = LIBRARIES / "extension.so"


def test_an_extension_loads_by_path_and_never_loses_a_gradient_in_silence():
    def host(path):
        import torchffi
        from torchffi import call_op

        torchffi.load_plugin(path)
        torchffi.load_plugin(path)
        assert len(call_op("torchffi::ops", "extension::*")) == 5
        x = torchffi.tensor([1.0, 2.0], requires_grad=True)

        def into_zeros(name, source):
            target = torchffi.zeros(2)
            call_op(name, source, target)
            return target

        for name, call in [
            ("extension::triple", call_op),
            ("extension::triple_anywhere", call_op),
            ("extension::triple_into", into_zeros),
        ]:
            assert not call(name, x.detach()).requires_grad
            with torchffi.no_grad():
                assert not call(name, x).requires_grad
            y = call(name, x)
            assert y.tolist() == [3, 6]
            with pytest.raises(torchffi.Error, match=f"{name} has no backward formula"):
                (y + x).sum().backward()

        for name in ["extension::triple_into", "extension::triple_into_anywhere"]:
            factor = torchffi.ones(2)
            loss = (x * factor).sum()
            call_op(name, torchffi.ones(2), factor)
            with pytest.raises(torchffi.Error, match="modified by an inplace"):
                loss.backward()
            target = x.clone()
            call_op(name, torchffi.ones(2), target)
            with pytest.raises(torchffi.Error, match=f"{name} has no backward formula"):
                target.sum().backward()

        x.grad = None
        call_op("extension::square", x).sum().backward()
        assert x.grad.tolist() == [2, 4]

    isolated(host, EXTENSION)


def test_nor_does_it_when_pytorch_opened_it_first():
    def host(path):
        import torch
        import torchffi

        torch.ops.load_library(path)
        x = torchffi.tensor([1.0, 2.0], requires_grad=True)
        with pytest.raises(torchffi.Error, match="extension::triple has no backward formula"):
            (torchffi.call_op("extension::triple", x) + x).sum().backward()

    isolated(host, EXTENSION)


def test_a_second_library_for_a_namespace_is_refused(tmp_path):
    def host(path, copy):
        import torchffi

        torchffi.load_plugin(path)
        with pytest.raises(torchffi.Error, match=r"copy\.so.*single TORCH_LIBRARY.*extension"):
            torchffi.load_plugin(copy)
        assert torchffi.call_op("extension::triple", torchffi.ones(1)).tolist() == [3]

    isolated(host, EXTENSION, shutil.copy(EXTENSION, tmp_path / "copy.so"))


def test_a_library_that_refers_to_cpython_loads_outside_python(tmp_path):
    (tmp_path / "python.c").write_text("extern char PyType_Type; char *type = &PyType_Type;")
    sources = [tmp_path / "python.c", ROOT / "tests" / "plugins" / "faulty.c"]
    library = tmp_path / "bound.so"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT}/abi", *sources, "-o", library], check=True)
    command = ["torchffi", "--plugin", library, "call", "faulty::seven"]
    assert subprocess.check_output(command, text=True).strip() == "7"


def test_torchscript_calls_a_plugins_ops_with_their_gradients(tmp_path):
    def export(libraries, path):
        import torchffi

        torchffi.load_plugin(f"{libraries}/softplus.so")
        torchffi.load_plugin(f"{libraries}/features.so")
        import warnings

        import torch

        warnings.simplefilter("ignore", DeprecationWarning)
        module = torch.jit.script(torch.nn.Module())
        module.define(
            "def forward(self, x):\n"
            "    return torch.ops.features.largest(torch.ops.example.softplus(x, 2.0), dim=1)\n"
        )
        module.save(path)

    def host(libraries, path, values, expected, gradient):
        import torchffi

        torchffi.load_plugin(f"{libraries}/softplus.so")
        torchffi.load_plugin(f"{libraries}/features.so")
        x = torchffi.tensor(values, requires_grad=True)
        with torchffi.index_base(1):
            value, index = torchffi.jit.load(path)(x)
        value.sum().backward()
        assert index.tolist() == [2, 0]
        assert value.tolist() == pytest.approx(expected)
        assert x.grad.flatten().tolist() == pytest.approx(gradient)

    x = torch.tensor([[-1.0, 0.0, 0.5], [2.0, 1.0, -3.0]], requires_grad=True)
    value = torch.nn.functional.softplus(x, 2.0).amax(1)
    value.sum().backward()
    path = tmp_path / "model.pt"
    isolated(export, LIBRARIES, path)
    isolated(host, LIBRARIES, path, x.tolist(), value.tolist(), x.grad.flatten().tolist())


def test_the_page_on_writing_a_plugin_works_outside_the_tree(tmp_path):
    page = (ROOT / "docs" / "writing-a-plugin.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    assert blocks["c"] == (ROOT / "tests" / "plugins" / "softplus.c").read_text()
    (tmp_path / "softplus.c").write_text(blocks["c"])

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    assert f"{math.log(2):.4f}" in run("sh", "-ec", blocks["sh"])
    assert "libtorch" not in run("readelf", "--dynamic", "softplus.so")
    assert run("python", "-c", blocks["python"]).strip() == "[0.5]"
