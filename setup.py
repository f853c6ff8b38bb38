"""Compile the Cython kernels. Everything else is declared in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("wsabie_text", "_kernels")

# No -march=native and no -ffast-math: simd.h picks its instructions at run time, so one
# binary serves every CPU, and fast-math would change NumPy's arithmetic in the same process.
GCC_FLAGS = ["-O3", "-fno-math-errno", "-fno-strict-aliasing", "-g0"]
FLAGS = ["/O2"] if sys.platform == "win32" else GCC_FLAGS

extensions = [
    Extension(
        f"wsabie_text._kernels.{source.stem}",
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=[header.as_posix() for header in sorted(KERNELS.glob("*.h"))],
        extra_compile_args=FLAGS,
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]

setup(
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
)
