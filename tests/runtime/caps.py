"""Caps on this process's memory and CPU time, for work that a missing limit would make endless."""

import contextlib
import faulthandler
import math
import re
import resource
import signal
import sys
import time
from pathlib import Path


def data_size():
    return int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


@contextlib.contextmanager
def capped(megabytes, seconds):
    """Past the memory, allocations fail. Past the time, the process ends with a traceback. A child
    process inherits the caps, and with them what this process has used so far."""
    caps = {
        resource.RLIMIT_DATA: data_size() + (megabytes << 20),
        resource.RLIMIT_CPU: math.ceil(time.process_time()) + seconds,
    }
    before = {kind: resource.getrlimit(kind) for kind in caps}
    faulthandler.register(signal.SIGXCPU, sys.__stderr__, chain=True)
    try:
        for kind, cap in caps.items():
            resource.setrlimit(kind, (cap, before[kind][1]))
        yield
    finally:
        for kind, limits in before.items():
            resource.setrlimit(kind, limits)
        faulthandler.unregister(signal.SIGXCPU)
