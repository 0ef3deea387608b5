"""Builds the extension module against the runtime that `pkg-config torchffi` finds."""

import shlex
import subprocess
from glob import glob

from setuptools import Extension, setup


def pkg_config(option: str) -> list[str]:
    try:
        return shlex.split(subprocess.check_output(["pkg-config", option, "torchffi"], text=True))
    except subprocess.CalledProcessError:
        raise SystemExit("Install the torchffi runtime, and put it on PKG_CONFIG_PATH.") from None


# One call crosses four source files, so link-time optimisation pays.
OPTIMIZE = ["-O2", "-flto", "-fvisibility=hidden"]

setup(
    ext_modules=[
        Extension(
            "torchffi._C",
            sources=sorted(glob("extension/*.c")),
            depends=["extension/binding.h"],
            extra_compile_args=["-std=c11", *OPTIMIZE, *pkg_config("--cflags")],
            extra_link_args=[*OPTIMIZE, *pkg_config("--libs")],
        )
    ]
)
