"""The mpi plugin, with two ranks on this machine, against one PyTorch process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

HOST = Path(__file__).parents[1] / "plugins" / "mpi_host.py"
# Both ranks are children of mpiexec, and talk over loopback and shared memory only.
MPIEXEC = ["mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
LOCAL = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm", "OMP_NUM_THREADS": "1"}

REDUCTIONS = {
    "sum": torch.sum,
    "prod": torch.prod,
    "mean": torch.mean,
    "min": torch.amin,
    "max": torch.amax,
}
EXACT = ["sum", "prod", "min", "max"]
SUPPORTED = {
    **{name: list(REDUCTIONS) for name in ["float32", "float64", "float16", "bfloat16"]},
    **{name: ["sum", "prod", "mean"] for name in ["complex64", "complex128"]},
    **dict.fromkeys(["int64", "int32", "int16", "int8", "uint8", "bool"], EXACT),
}


def run(*command):
    return subprocess.run(
        command, env=os.environ | LOCAL, capture_output=True, text=True, timeout=300, check=False
    )


@pytest.fixture(scope="module")
def problem():
    torch.manual_seed(0)

    def shares(name):
        dtype = getattr(torch, name)
        values = torch.randn(2, 3, 4, dtype=dtype) if dtype.is_complex else torch.rand(2, 3, 4) * 9
        values = values > 4 if dtype == torch.bool else values.to(dtype)
        return [share.t() for share in values]

    return {
        "weights": [torch.randn(shape, dtype=torch.float64) for shape in [(5, 7), (7, 3)]],
        "images": torch.randn(8, 5, dtype=torch.float64),
        "labels": torch.randint(3, (8,)),
        "collectives": {name: (shares(name), SUPPORTED[name]) for name in SUPPORTED}
        | {"scalar": (list(torch.randn(2)), EXACT), "empty": (list(torch.ones(2, 0, 3)), EXACT)}
        | {"nan": (list(torch.tensor([[torch.nan, 1, 2], [3, torch.nan, 4]])), EXACT)},
    }


@pytest.fixture(scope="module")
def ranks(problem, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    torch.save(problem, folder / "problem.pt")
    finished = run(*MPIEXEC, "-n", "2", sys.executable, HOST, folder)
    assert finished.returncode == 0, finished.stderr
    return [torch.load(folder / f"rank{rank}.pt") for rank in range(2)]


def test_two_ranks_on_half_a_batch_each_end_with_the_weights_of_one_process(problem, ranks):
    weights = [w.clone().requires_grad_() for w in problem["weights"]]
    optimizer = torch.optim.SGD(weights, lr=0.1, momentum=0.9)
    for _ in range(5):
        optimizer.zero_grad()
        logits = (problem["images"] @ weights[0]).tanh() @ weights[1]
        torch.nn.functional.cross_entropy(logits, problem["labels"]).backward()
        optimizer.step()
    for answers in ranks:
        assert answers["size"] == 2
        torch.testing.assert_close(answers["weights"], weights, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", [*SUPPORTED, "scalar", "empty", "nan"])
def test_collectives_agree_with_pytorch_on_the_stacked_tensors(problem, ranks, name):
    shares, reductions = problem["collectives"][name]
    stacked = torch.stack(shares)
    expected = {how: REDUCTIONS[how](stacked, 0).to(stacked.dtype) for how in reductions}
    for answers in ranks:
        torch.testing.assert_close(
            answers["collectives"][name],
            expected | {"gather": stacked, "broadcast": shares[1]},
            equal_nan=True,
        )


def test_sparse_tensors_travel_as_dense(ranks):
    stacked = torch.stack([torch.eye(2) * rank for rank in range(2)])
    for answers in ranks:
        torch.testing.assert_close(answers["sparse"], [stacked.sum(0), stacked])


def test_a_missing_gradient_counts_as_zero_unless_all_ranks_miss_it(ranks):
    for answers in ranks:
        used_by_one, unused = answers["gradients"]
        assert used_by_one.tolist() == [3, 3]
        assert unused is None


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("shape", "ranks disagree"),
        ("dtype", "ranks disagree"),
        ("op", "ranks disagree"),
        ("layout", "ranks disagree"),
        ("sparse", "only dense tensors"),
        ("root", "root must be from 0 to 1"),
        ("reduction", "not 'median'"),
        ("mean", "can't take the mean"),
    ],
)
def test_a_bad_collective_fails_on_every_rank(ranks, fault, cause):
    for answers in ranks:
        assert cause in answers["refusals"][fault]


def test_a_rank_that_fails_does_not_leave_the_other_waiting():
    script = (
        "from torchffi import *; load_plugin('mpi'); assert call_op('mpi::rank') == 0, 'gave up';"
        "call_op('mpi::barrier')"
    )
    finished = run(*MPIEXEC, "-n", "2", sys.executable, "-c", script)
    assert finished.returncode != 0
    assert "gave up" in finished.stderr


def test_a_rank_that_ends_early_fails_the_others_collective():
    script = (
        "from torchffi import *; load_plugin('mpi');"
        "call_op('mpi::rank') == 0 and call_op('mpi::barrier')"
    )
    finished = run(*MPIEXEC, "-n", "2", sys.executable, "-c", script)
    assert "one has ended" in finished.stderr


def test_an_mpi_that_the_host_started_for_one_thread_refuses_others():
    script = """
import concurrent.futures, ctypes, torchffi
torchffi.load_plugin("mpi")
mpi = ctypes.CDLL(torchffi.call_op("torchffi::plugins")[0])
mpi.MPI_Init(None, None)
print(concurrent.futures.ThreadPoolExecutor().submit(torchffi.call_op, "mpi::size").exception())
assert torchffi.call_op("mpi::size") == 1
mpi.MPI_Finalize()
"""
    finished = run(sys.executable, "-c", script)
    assert finished.returncode == 0, finished.stderr
    assert "only the thread that started MPI" in finished.stdout


def test_without_mpiexec_there_is_one_rank():
    finished = run("torchffi", "--plugin", "mpi", "call", "mpi::size")
    assert (finished.returncode, finished.stdout.strip()) == (0, "1")
