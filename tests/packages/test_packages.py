"""Installs the runtime and each binding outside the checkout, hides the checkout, and calls ops.

The git URLs lead to the last commit, so commit a binding's change before you test it here.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
URL = ROOT.as_uri()
CONDA_PYTHON, CONDA_R, JULIA = (
    (ROOT / ".env" / program).resolve()
    for program in ("base/bin/python", "r/bin/R", "julia/bin/julia")
)
ACTIVATED = ("PYTHONPATH", "R_LIBS", "JULIA_LOAD_PATH", "JULIA_DEPOT_PATH", "PKG_CONFIG_PATH")

# The glob leaves .env, which holds libtorch and the interpreters.
HIDE = 'for folder in "$0"/*/; do mount -t tmpfs none "$folder" || exit; done; exec "$@"'

# Each prints the sum of a matrix product, and how many of two equal boxes nms keeps.
EXPECTED = ["32", "1"]
PYTHON = """
import torchffi as t
t.load_plugin("torchvision")
boxes = t.tensor([[0.0, 0, 9, 9]] * 2)
kept = t.call_op("torchvision::nms", boxes, t.ones(2), 0.5)
print(int((t.ones(2, 4) @ t.ones(4, 4)).sum()), len(kept))
"""
R = """
library(torchffi); load_plugin("torchvision")
boxes <- as_tensor(rbind(c(0, 0, 9, 9), c(0, 0, 9, 9)), dtype = "float32")
product <- call_op("mm", call_op("ones", 2, 4), call_op("ones", 4, 4))
stopifnot(all.equal(solve(diag(2) * 2), diag(2) / 2))
cat(sum(as.array(product)), length(call_op("torchvision::nms", boxes, call_op("ones", 2), 0.5)))
"""
JULIA_PROGRAM = """
using TorchFFI; load_plugin("torchvision")
product = call_op("mm", call_op("ones", 2, 4), call_op("ones", 4, 4))
kept = call_op("torchvision::nms", Tensor(Float32[0 0 9 9; 0 0 9 9]), call_op("ones", 2), 0.5)
print(Int(sum(Array(product))), " ", length(kept))
"""


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """CPack's archive, unpacked and then moved."""
    folder = tmp_path_factory.mktemp("runtime")
    subprocess.check_call(["cpack", "-B", folder], cwd=ROOT / "build")
    (archive,) = folder.glob("torchffi-*.tar.gz")
    subprocess.check_call(["tar", "xf", archive], cwd=folder)
    return (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "moved")


@pytest.fixture
def run(prefix, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name not in ACTIVATED}
    outside = [
        folder for folder in os.environ["PATH"].split(":") if not folder.startswith(str(ROOT))
    ]
    environment |= {"PATH": ":".join(outside), "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}

    def run(*command, hidden=False, may_fail=False, **variables):
        if hidden:
            command = ("unshare", "--map-root-user", "--mount", "sh", "-c", HIDE, ROOT, *command)
        done = subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )
        assert may_fail or done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_command_works_from_a_path_with_spaces_and_accents(prefix, run, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "déjà vu", symlinks=True)
    assert run("ls", ROOT / "build", hidden=True) == ""
    report = run(copy / "bin/torchffi", "--plugin", "torchvision", "doctor", hidden=True)
    assert f"{copy}/lib/torchffi/bridge.so" in report
    assert f"{copy}/bin/../lib/libtorchffi.so.1" in report


@pytest.mark.parametrize("tool", ["pkg-config", "cmake"])
def test_a_c_program_builds_against_the_installed_tree(prefix, run, tmp_path, tool):
    shutil.copytree(ROOT / "bindings-samples/c", tmp_path, dirs_exist_ok=True)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(demo C)\n"
        "find_package(torchffi 0.1 REQUIRED)\n"
        "add_executable(demo demo.c)\ntarget_link_libraries(demo torchffi::torchffi)\n"
    )
    builds = {
        "pkg-config": "cc demo.c -o demo $(pkg-config --cflags --libs torchffi)",
        "cmake": f"'{shutil.which('cmake')}' . -DCMAKE_PREFIX_PATH='{prefix}' && make",
    }
    run("sh", "-c", builds[tool], hidden=True)
    printed = run("./demo", hidden=True)
    assert re.search(r"tensor\(\[2\.0*, 1\.0*\]\)", printed)
    assert "tensor([1, 2])" in printed


@pytest.mark.parametrize("python, source", [(CONDA_PYTHON, "wheel"), ("/usr/bin/python3", "git")])
def test_pip_installs_the_python_binding(run, tmp_path, python, source):
    run(python, "-m", "venv", "venv")
    package = f"git+{URL}#subdirectory=bindings-samples/python"
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--no-deps", package)
        (package,) = tmp_path.glob("torchffi-*.whl")
    run("venv/bin/pip", "install", package)
    assert run("venv/bin/python", "-c", PYTHON, hidden=True).split() == EXPECTED


@pytest.mark.parametrize("r, source", [(CONDA_R, "archive"), (Path("/usr/bin/R"), "git")])
def test_r_installs_its_binding(run, tmp_path, r, source):
    run("git", "clone", "--quiet", URL, "clone")
    package = tmp_path / "clone/bindings-samples/r"
    if source == "archive":
        run(r, "CMD", "build", package)
        (package,) = tmp_path.glob("torchffi_*.tar.gz")
    (tmp_path / "library").mkdir()
    # conda-forge's R names its own compiler, which lies beside it.
    install = "sh", "-c", 'PATH="$PATH:${0%/R}" "$0" CMD INSTALL --library=library "$1"', r, package
    # Debian's R has loaded a libstdc++ that may be too old for libtorch. The error says what to do.
    advice = re.search("LD_PRELOAD='(.*)'", run(*install, may_fail=r != CONDA_R))
    preload = {"LD_PRELOAD": advice[1]} if advice else {}
    if advice:
        run(*install, **preload)
    shutil.rmtree(tmp_path / "clone")
    (tmp_path / "program.R").write_text(R)
    printed = run(
        r.with_name("Rscript"), "program.R", hidden=True, R_LIBS=f"{tmp_path}/library", **preload
    )
    assert printed.split() == EXPECTED


@pytest.mark.parametrize("source", ["archive", "git"])
def test_pkg_installs_the_julia_binding(run, tmp_path, source):
    install = f'Pkg.add(url="{URL}", subdir="bindings-samples/julia")'
    if source == "archive":
        run(
            "git",
            "-C",
            ROOT,
            "archive",
            "-o",
            tmp_path / "TorchFFI.tar",
            "HEAD:bindings-samples/julia",
        )
        run("tar", "xf", "TorchFFI.tar", "--one-top-level")
        install = 'Pkg.develop(path="TorchFFI")'
    # The package needs only the standard library, so no registry is fetched.
    offline = "using Pkg; empty!(Pkg.Registry.DEFAULT_REGISTRIES); Pkg.offline()"
    julia = JULIA, "--startup-file=no", f"--project={tmp_path}/project", "-e"
    depot = {"JULIA_DEPOT_PATH": f"{tmp_path}/depot:", "JULIA_PKG_SERVER": ""}
    run(*julia, f"{offline}; {install}; using TorchFFI", **depot)
    assert run(*julia, JULIA_PROGRAM, hidden=True, **depot).split() == EXPECTED
