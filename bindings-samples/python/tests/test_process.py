"""What needs a process of its own: imports, installation, memory, signals and exit."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1]


def test_the_package_imports_nothing_slow(run_python):
    code = """
        import sys, torchffi as T
        T.load_plugin("torchvision")
        boxes = T.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]])
        kept = T.ops.torchvision.nms(boxes, T.tensor([0.1, 0.9, 0.5]), 0.5)
        print(kept.tolist(), {"torch", "numpy", "typing"} & set(sys.modules))
    """
    assert run_python(code) == "[1, 2] set()\n"


@pytest.mark.parametrize("order", ["torch, torchffi", "torchffi, torch"])
def test_torch_works_in_the_same_process(run_python, order):
    code = f"""
        import {order}
        for library, other in ((torch, torchffi), (torchffi, torch)):
            image = library.ones(1, 1, 64, 64, requires_grad=True)
            with other.no_grad():
                total = library.conv2d(image, library.ones(8, 1, 3, 3)).sum()
            total.backward()
            print(total.item(), other.from_dlpack(image.grad).max().item())
    """
    assert run_python(code) == f"{8.0 * 9 * 62 * 62} 72.0\n" * 2


def test_pip_installs_a_package_that_stands_alone(run_python, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(PACKAGE, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    shutil.rmtree(source)
    code = "import torchffi; print(torchffi.__file__, torchffi.ones(2).sum().item())"
    assert run_python(code, env={"PYTHONPATH": str(site)}) == f"{site}/torchffi/__init__.py 2.0\n"
    assert (site / "torchffi" / "_C.pyi").exists() and (site / "torchffi" / "py.typed").exists()


def test_a_runtime_that_cannot_start_is_an_import_error(run_python, tmp_path):
    code = """
        try:
            import torchffi
        except ImportError as error:
            print(error)
    """
    missing = str(tmp_path / "missing.yaml")
    assert missing in run_python(code, env=os.environ | {"TORCHFFI_DECLARATIONS": missing})


def test_memory_is_flat_over_ten_million_calls_and_ten_thousand_failures(run_python):
    code = """
        import resource, torchffi as T
        a, w = T.ones(4), T.ones(1, requires_grad=True)
        def hook(gradient):
            raise KeyError
        registered = w.register_hook(hook)
        failures = [lambda: a.view(3), lambda: a.view("x" * 999), lambda: T.cat([a] * 99 + [{1}]),
                    lambda: T.call_op("nothing"), lambda: w.sum().backward()]
        def work(rounds):
            for _ in range(rounds):
                for _ in range(2500):
                    a.view(2, 2), a.dim()
                T.cat([a] * 99).sort().values.tolist(), a[1:].dtype
                T.frombuffer(bytearray(999), dtype="int8")
                for failure in failures:
                    try:
                        failure()
                    except (T.Error, TypeError, KeyError):
                        continue
                    raise AssertionError
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = work(50)
        after = work(2000)
        registered.remove()
        del registered
        print(after - before, T.call_op("torchffi::live_handles"))
    """
    grown_kilobytes, handles = map(int, run_python(code).split())
    assert grown_kilobytes < 1000 and handles == 2


def test_exit_is_clean_with_live_tensors_hooks_and_working_threads(run_python):
    code = """
        import threading, numpy, torchffi as T
        shared = T.from_numpy(numpy.ones(4))
        started = threading.Barrier(3)
        def multiply(a):
            started.wait()
            while True:
                a @ a
        def differentiate(x):
            x.register_hook(lambda gradient: gradient * sum(range(10000)))
            started.wait()
            while True:
                x.sum().backward()
        threading.Thread(target=multiply, args=[T.ones(600, 600)], daemon=True).start()
        leaf = T.ones(9, requires_grad=True)
        threading.Thread(target=differentiate, args=[leaf], daemon=True).start()
        T.scope().__enter__()
        started.wait()
        print((T.ones(300, 300) @ T.ones(300)).sum().item())
    """
    assert run_python(code) == "90000.0\n"


def test_a_child_forked_beside_a_working_thread_computes_and_exits(run_python):
    code = """
        import os, sys, threading, torchffi as T
        T.set_num_threads(2)
        a, working, done = T.ones(2**22), threading.Event(), threading.Event()
        def work():
            while not done.is_set():
                a.sum()
                working.set()
        a.sum()
        threading.Thread(target=work).start()
        working.wait()
        if os.fork() == 0:
            print(a.sum().item())
            sys.exit()
        done.set()
        print(os.wait()[1], a.sum().item())
    """
    assert run_python(code) == f"{2.0**22}\n0 {2.0**22}\n"


def test_ctrl_c_in_a_loop_or_a_callback_leaves_python_usable(run_python):
    code = """
        import os, signal, threading, torchffi as T
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def spin(a):
            with T.no_grad(), T.scope():
                threading.Thread(target=os.kill, args=[os.getpid(), signal.SIGINT]).start()
                while True:
                    a @ a
        x = T.ones(200, 200, requires_grad=True)
        hook = x.register_hook(spin)
        for interrupted in (lambda: spin(x), lambda: x.sum().backward()):
            try:
                interrupted()
            except KeyboardInterrupt:
                print("interrupted")
        hook.remove()
        (x * 2).sum().backward()
        print(x.grad.max().item())
    """
    assert run_python(code) == "interrupted\ninterrupted\n2.0\n"


def test_ctrl_c_never_leaves_a_mode_or_scope_open(run_python):
    code = """
        import signal, torchffi as T
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for attempt in range(300):
            with T.scope():
                a = T.ones(1)
                try:
                    signal.setitimer(signal.ITIMER_REAL, 1e-4 + attempt * 1e-7)
                    while True:
                        with T.no_grad(), T.index_base(1), T.scope():
                            a.dim()
                except KeyboardInterrupt:
                    assert T.is_grad_enabled() and a.argmax().item() == 0
        print(T.call_op("torchffi::live_handles"))
    """
    assert run_python(code) == "0\n"


def test_an_argument_past_a_limit_is_refused_before_it_takes_memory(run_python):
    code = """
        import collections, resource, torchffi as T
        loop, foreign_loop, doubled, mapping = [], collections.deque(), [0], {}
        loop += loop, loop
        foreign_loop.append(foreign_loop)
        for _ in range(50):
            doubled, mapping = [doubled, doubled], {0: mapping, 1: mapping}
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**27,) * 2)
        for data in loop, foreign_loop, doubled, mapping, [[0] * 2**15] * 2**15:
            try:
                T.tensor(data)
            except T.Error as error:
                print(error.kind)
    """
    assert run_python(code) == "limit\n" * 5


def test_ops_work_while_the_interpreter_shuts_down(run_python):
    code = """
        import atexit, os, torchffi as T
        class Late:
            def __del__(self, write=os.write, a=T.frombuffer(bytearray(2), dtype="uint8")):
                write(1, b"%d" % (a + 2).sum().item())
        late = Late()
        atexit.register(lambda: os.write(1, b"%d" % T.ones(3).sum().item()))
    """
    assert run_python(code) == "34"


def test_hooks_run_while_the_interpreter_shuts_down(run_python):
    code = """
        import torchffi as T

        class Late:
            def __del__(self, x=T.ones(1, requires_grad=True), print=print):
                x.register_hook(lambda gradient: 2 * gradient)
                x.backward()
                print(x.grad.item())

        late = Late()
    """
    assert run_python(code) == "2.0\n"


def test_the_manuals_examples_print_what_it_says(run_python):
    manual = (PACKAGE.parents[1] / "docs" / "python.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert len(promised) > 10 and run_python(code).splitlines() == promised


def test_a_plugins_method_becomes_a_tensors(run_python, tmp_path):
    source = """
        #include <torchffi_plugin.h>
        static tffi_value twice(tffi_job *job, const tffi_value *args) {
            return TFFI_CALL(job, "add", args[0], args[0]);
        }
        static const tffi_op_def ops[] = {
            {"mine::twice(Tensor self) -> Tensor", twice, .flags = TFFI_OP_METHOD}, {0}};
        static void start(tffi_job *job) { job->api->define(job, ops); }
        TFFI_PLUGIN(start);
    """
    (tmp_path / "mine.c").write_text(source)
    compile_it = "cc -shared -fPIC $(pkg-config --cflags torchffi) mine.c -o mine.so"
    subprocess.run(compile_it, shell=True, cwd=tmp_path, check=True)
    code = """
        import pathlib, torchffi as T
        T.load_plugin(pathlib.Path("mine.so"))
        print(T.ones(1).twice().item(), dir(T.ops.mine))
    """
    assert run_python(code) == "2.0 ['twice']\n"
