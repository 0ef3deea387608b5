"""The shared cases, with PyTorch's answers."""

import json
from pathlib import Path

import numpy as np
import pytest
import torchffi as T

CASES = json.loads((Path(__file__).parents[3] / "tests" / "cases.json").read_text())


def elements(spelled):
    pairs = spelled["dtype"].startswith("complex")
    return [complex(*item) if pairs else item for item in spelled["data"]]


def value(spelled):
    if isinstance(spelled, list):
        return [value(item) for item in spelled]
    if not isinstance(spelled, dict):
        return spelled
    if "complex" in spelled:
        return complex(*spelled["complex"])
    return T.tensor(elements(spelled), dtype=spelled["dtype"]).reshape(spelled["shape"])


def check(actual, spelled):
    if isinstance(spelled, list):
        for item, expected in zip(actual, spelled, strict=True):
            check(item, expected)
    elif isinstance(spelled, dict) and "dtype" in spelled:
        assert (actual.dtype, list(actual.shape)) == (spelled["dtype"], spelled["shape"])
        flat = actual.flatten().tolist()
        if actual.dtype.is_floating_point or actual.dtype.is_complex:
            np.testing.assert_allclose(flat, elements(spelled), rtol=1e-5, atol=1e-5)
        else:
            assert flat == elements(spelled)
    else:
        expected = value(spelled)
        assert isinstance(actual, type(expected))
        inexact = isinstance(expected, float | complex)
        assert actual == (pytest.approx(expected, rel=1e-5, abs=1e-5) if inexact else expected)


@pytest.mark.parametrize("boxed", [False, True], ids=["libffi", "boxed"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['op']}: {case['why']}")
def test_case(case, boxed):
    args = value(case["args"])
    kwargs = {name: value(item) for name, item in case["kwargs"].items()}

    def call():
        with T.index_base(case.get("index_base", 0)), T.boxed_calls(boxed):
            return T.call_op(case["op"], *args, **kwargs)

    if "expect" in case:
        check(call(), case["expect"])
    else:
        with pytest.raises(T.Error) as failure:
            call()
        assert all(word in str(failure.value) for word in case["error_mentions"])
