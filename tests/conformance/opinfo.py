"""Checks torchffi against PyTorch, bit for bit, on the samples of PyTorch's OpInfo database."""

import argparse
import collections
import fnmatch
import gc
import random
import sys
import traceback
import warnings

import torchffi  # before torch, or its allocator stays off

# isort: split
import by_name
import replay
import torch
from torch.testing._internal.common_methods_invocations import op_db

DTYPES = (torch.float32, torch.int64, torch.bool, torch.complex64)
CHECKS = {"by_name": by_name.check, "replay": replay.check}

# The calls that may be skipped for each reason: in the whole run, and with --share 3.
MOST_SKIPPED = {
    None: {by_name.MISSING: 2806, by_name.CHUNKED: 210},
    3: {by_name.MISSING: 102, by_name.CHUNKED: 6},
}


class Report:
    def __init__(self):
        self.sample = None
        self.sample_count = 0
        self.agreed = collections.defaultdict(collections.Counter)
        self.skipped = collections.defaultdict(collections.Counter)
        self.failed = collections.Counter()

    def skip(self, reason, name):
        self.skipped[reason][name] += 1

    def limit_skips(self, limits):
        for reason, names in self.skipped.items():
            if (excess := names.total() - limits.get(reason, 0)) > 0:
                print(f"FAILED: {excess} more calls than allowed were skipped, {reason}")
                self.failed[reason] += excess

    def fail(self, call, reason):
        if not self.failed[call]:
            print(f"FAILED {call}: {reason:.600}\n    in {self.sample()}", flush=True)
        self.failed[call] += 1

    def compare(self, check, name, difference):
        if difference:
            self.fail(f"{name} {check}", difference)
        else:
            self.agreed[check][name] += 1

    def show(self):
        print(f"{self.sample_count} samples")
        for check, names in self.agreed.items():
            unit = "names" if check == "by name" else "overloads"
            print(f"{check}: {names.total()} calls of {len(names)} {unit} agree")
        for reason, names in sorted(self.skipped.items()):
            print(f"skipped {names.total()}, {reason}:", *sorted(names))
        print(f"{self.failed.total()} calls failed")


def samples(info, share, seed):
    """All of an entry's samples, or `share` of them in one of its dtypes."""
    dtypes = [dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")]
    chooser = random.Random(f"{seed} {info.full_name}")
    for dtype in chooser.sample(dtypes, min(1, len(dtypes))) if share else dtypes:
        tracked = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
        torch.manual_seed(seed)
        found = list(info.sample_inputs("cpu", dtype, requires_grad=tracked))
        yield from chooser.sample(found, min(share, len(found))) if share else found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="globs of entries' names")
    parser.add_argument("--share", type=int, help="take this many samples of each entry")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS)
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    gc.freeze()
    torch.set_num_threads(1)
    # This fills what `empty` leaves unset, so that every result can be compared.
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    report = Report()
    for info in op_db:
        if info.name.startswith("jiterator"):  # these compile CUDA source
            continue
        if any(fnmatch.fnmatchcase(info.name, pattern) for pattern in options.patterns):
            for sample in samples(info, options.share, options.seed):
                report.sample = lambda i=info, s=sample: f"{i.full_name} {s.summary():.400}"
                report.sample_count += 1
                for check in options.checks:
                    try:
                        CHECKS[check](info, sample, report)
                    except Exception:
                        report.fail(f"{info.name} {check}", traceback.format_exc(-2))
    if options.seed == 0 and options.share in MOST_SKIPPED:
        report.limit_skips(MOST_SKIPPED[options.share])
    report.show()
    gc.collect()
    leaked = torchffi.call_op("torchffi::live_handles")
    print(f"{leaked} handles are left")
    sys.exit(bool(report.failed or leaked or not report.agreed))


if __name__ == "__main__":
    main()
