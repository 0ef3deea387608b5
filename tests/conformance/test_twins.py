"""The comparison that the conformance run rests on notices each kind of difference."""

import pytest
import torch
import torchffi
from twins import Copier, difference

EXPECTED = torch.tensor([[0.0, 1.0], [1.0, torch.nan]])


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        (lambda a: a.nextafter(a + 1), "elements"),
        (lambda a: a.where(a != 0, -0.0), "elements"),
        (lambda a: a.double(), "dtype"),
        (lambda a: a.flatten(), "shape"),
        (lambda a: a.t(), "strides"),
        (lambda a: a.to_sparse(), "layout"),
    ],
)
def test_a_changed_tensor_differs(change, noticed):
    actual = Copier(torchffi)(EXPECTED)
    assert difference([actual], [EXPECTED]) is None
    assert difference([change(actual)], [EXPECTED]).startswith(noticed)


def test_numbers_differ_by_type_and_lists_by_length():
    assert difference(1, True) and difference(1, 1.0) and difference([1], [1, 1])
