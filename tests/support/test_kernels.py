"""Compiled kernels follow their source, and survive what containers and forks do to them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opencda_marl

KERNELS = """
from numba import prange
from opencda_marl.numbers import FACTOR
from opencda_marl.support.kernels import kernel

@kernel
def scaled(x):
    return FACTOR * x

@kernel(parallel=True)
def total(n):
    result = 0
    for i in prange(n):
        result += i
    return result
"""
CALL = """
from opencda_marl.mine import scaled
print(scaled(2), "cached" if scaled.stats.cache_hits else "compiled")
"""
FORK = """
import os, signal, torch
from opencda_marl.mine import total
print(total(100), flush=True)
torch.ones(10**6).sum()
if not os.fork():
    signal.alarm(30)
    torch.ones(10**6).sum()
    os._exit(total(5))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.fixture
def package(tmp_path):
    """A package of the same name, with only the kernels' machinery and two modules to edit."""
    (package := tmp_path / "opencda_marl").joinpath("support").mkdir(parents=True)
    for name in ("kernels.py", "kernel_cache.py", "forks.py", "notices.py"):
        shutil.copy(Path(opencda_marl.__file__).parent / "support" / name, package / "support")
    (package / "__init__.py").touch()
    (package / "numbers.py").write_text("FACTOR = 3")
    (package / "mine.py").write_text(KERNELS)
    return package


def python(package, program, **variables):
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(
        command,
        cwd=package.parent,
        env={"PATH": os.environ["PATH"], **variables},
        capture_output=True,
        text=True,
        check=True,
        timeout=100,
    )
    return (done.stdout + done.stderr).split()


@pytest.mark.slow
def test_the_cache_is_used_until_another_file_is_edited_or_it_is_damaged(package):
    assert python(package, CALL) == ["6", "compiled"]
    assert python(package, CALL) == ["6", "cached"]
    (package / "numbers.py").write_text("FACTOR = 4")
    assert python(package, CALL) == ["8", "compiled"]
    for pattern, kept in (("*.nbi", 0), ("*.nbc", 100)):
        (file,) = package.rglob(pattern)
        file.write_bytes(file.read_bytes()[:kept])
        assert python(package, CALL) == ["8", "compiled"]
        assert python(package, CALL) == ["8", "cached"]


@pytest.mark.slow
def test_the_two_variants_are_kept_apart_in_paths_that_windows_allows(package):
    deep = package / "a_long_package_name" / "another_long_name" / "with_a_long_module_name.py"
    deep.parent.mkdir(parents=True)
    deep.write_text(KERNELS.replace("total", "a_kernel_with_quite_a_long_name"))
    module = ".".join(deep.relative_to(package.parent).with_suffix("").parts)
    program = f"from {module} import *; print(a_kernel_with_quite_a_long_name(3))"
    for threads in "12":
        assert python(package, program, NUMBA_NUM_THREADS=threads) == ["3"]
    paths = [str(file.relative_to(package.parent)) for file in package.rglob("*.nbc")]
    assert len(paths) == 2
    assert max(map(len, paths)) + len(".tmp.") + 16 < 120  # as numba first writes it


def test_kernels_run_where_nothing_can_be_written(package):
    (blocked := package / "__pycache__").touch()  # permissions would not stop root
    printed = python(package, CALL, HOME=str(blocked))
    assert printed[:2] == ["6", "compiled"]
    assert "NUMBA_CACHE_DIR" in printed


@pytest.mark.slow
def test_a_parallel_kernel_and_torch_run_after_a_fork(package):
    assert python(package, FORK, NUMBA_NUM_THREADS="2") == ["4950", "10"]


def test_no_kernel_uses_fastmath():
    """Helpers inherit it from their first caller, so a cold cache would give other results."""
    sources = list(Path(opencda_marl.__file__).parent.rglob("*.py"))
    assert sources
    assert [file for file in sources if b"fastmath" in file.read_bytes()] == []
