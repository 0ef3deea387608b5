"""One rank of the MPI tests. Usage: mpiexec -n 2 python mpi_host.py FOLDER"""

import sys
from pathlib import Path

import torchffi
from torchffi import call_op


def train(problem, rank, size):
    """Each rank starts from weights of its own, and sees its share of the batch."""
    weights = [(w + rank).requires_grad_() for w in problem["weights"]]
    call_op("mpi::broadcast_", weights)
    optimizer = torchffi.optim.SGD(weights, lr=0.1, momentum=0.9)
    images, labels = problem["images"].chunk(size)[rank], problem["labels"].chunk(size)[rank]
    for _ in range(5):
        optimizer.zero_grad()
        call_op("cross_entropy", (images @ weights[0]).tanh() @ weights[1], labels).backward()
        call_op("mpi::average_gradients", weights)
        optimizer.step()
    return [w.detach() for w in weights]


def partly_used_gradients(rank):
    used_by_one, unused = (torchffi.ones(2, requires_grad=True) for _ in range(2))
    if rank == 1:
        (used_by_one * 6).sum().backward()
    call_op("mpi::average_gradients", [used_by_one, unused])
    return [used_by_one.grad, unused.grad]


def refusal(*call):
    try:
        call_op(*call)
    except torchffi.Error as error:
        return str(error)
    return "accepted"


def collectives(tensor, reductions):
    answers = {how: call_op("mpi::all_reduce", tensor, how) for how in reductions}
    answers["gather"] = call_op("mpi::all_gather", tensor)
    call_op("mpi::broadcast_", [tensor], root=1)
    return answers | {"broadcast": tensor}


torchffi.load_plugin("mpi")
folder = Path(sys.argv[1])
rank, size = call_op("mpi::rank"), call_op("mpi::size")
problem = torchffi.load(folder / "problem.pt")
ones = torchffi.ones(2)
answers = {
    "size": size,
    "refusals": {
        "shape": refusal("mpi::all_reduce", torchffi.ones(2 + rank)),
        "dtype": refusal("mpi::all_gather", ones.long() if rank else ones),
        "op": refusal("mpi::all_gather" if rank else "mpi::all_reduce", ones),
        "layout": refusal("mpi::broadcast_", [ones.to_sparse() if rank else ones]),
        "sparse": refusal("mpi::broadcast_", [ones.to_sparse()]),
        "root": refusal("mpi::broadcast_", [ones], size),
        "reduction": refusal("mpi::all_reduce", ones, "median"),
        "mean": refusal("mpi::all_reduce", ones.long(), "mean"),
    },
    "collectives": {
        name: collectives(tensors[rank], reductions)
        for name, (tensors, reductions) in problem["collectives"].items()
    },
    "sparse": [
        call_op(op, (torchffi.eye(2) * rank).to_sparse())
        for op in ("mpi::all_reduce", "mpi::all_gather")
    ],
    "weights": train(problem, rank, size),
    "gradients": partly_used_gradients(rank),
}
call_op("mpi::barrier")
torchffi.save(answers, folder / f"rank{rank}.pt")
