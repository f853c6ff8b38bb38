"""The C arithmetic of each instruction set against the portable one, by `check_ops.c`."""

import shutil
import subprocess

import pytest

from wsabie_text._kernels import simd

pytestmark = pytest.mark.slow

FLAGS = ["-O3", "-fno-math-errno", "-fno-strict-aliasing", "-Wall", "-Werror"]


@pytest.fixture
def check(root, tmp_path):
    """Compiles and runs the program, and returns its lines: a name, and then any differences."""

    def check(compiler, emulator=()):
        for command in (compiler, emulator):
            if command and not shutil.which(command[0]):
                pytest.skip(f"needs {command[0]}; see CONTRIBUTING.md")
        sources = ["-I", root / "wsabie_text" / "_kernels", root / "tests" / "check_ops.c"]
        subprocess.run([*compiler, *FLAGS, *sources, "-lm", "-o", tmp_path / "check"], check=True)
        result = subprocess.run([*emulator, tmp_path / "check"], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[:2000] + result.stderr
        return result.stdout.splitlines()

    return check


def test_neon_agrees_with_the_portable_arithmetic(check):
    compiler = ["aarch64-linux-gnu-gcc", "-march=armv8-a", "-static"]

    # This processor has ARMv8.0 alone, so a later instruction would stop the program.
    assert check(compiler, ["qemu-aarch64", "-cpu", "cortex-a53"]) == ["neon"]


@pytest.mark.skipif(simd.instruction_set() == "portable", reason="this processor has no other")
def test_this_processors_arithmetic_agrees_with_the_portable_one(check):
    assert check(["cc"]) == [simd.instruction_set()]
