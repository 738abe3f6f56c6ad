"""Times whole builds, each in a new HOME and TMPDIR, and beside ccache with `base_dir`."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[2] / "kernels"
ROUNDS = int(os.environ.get("ROUNDS", "3"))
PROJECT = """\
cmake_minimum_required(VERSION 3.21)
project(sample CXX CUDA)
file(GLOB sources src/*)
add_executable(sample ${sources})
target_include_directories(sample PRIVATE include)
"""
HOST = (
    '#include <map>\n#include <string>\n#include "v.h"\nstd::map<std::string, int> m%d{{"a", V}};\n'
)
# This is the shape of the file that FlashInfer writes.
NINJA = """\
rule cuda
  command = {0} nvcc --generate-dependencies-with-compile --dependency-output $out.d \
-arch=sm_90 -O3 -Xcompiler=-fPIC -I{1} -c $in -o $out
  depfile = $out.d
  deps = gcc
rule link
  command = {0} c++ $in -shared -o $out
build {1}/a.o: cuda {1}/a.cu
build {1}/op.so: link {1}/a.o
"""


def cmake_project(home, launcher, env):
    top = home / "project"
    for folder in ("src", "include"):
        (top / folder).mkdir(parents=True)
    (top / "CMakeLists.txt").write_text(PROJECT)
    (top / "include/v.h").write_text("#define V 1\n")
    (top / "src/main.cpp").write_text("int main() {}\n")
    shutil.copy(KERNELS / "saxpy.cu", top / "src")
    for number in range(8):
        (top / f"src/host{number}.cpp").write_text(HOST % number)
    uses = ("CXX_COMPILER", "CUDA_COMPILER", "CXX_LINKER")
    flags = [f"-DCMAKE_{use}_LAUNCHER={launcher}" for use in uses]
    words = ["cmake", "-GNinja", "-S", top, "-B", top / "build", "-DCMAKE_CUDA_ARCHITECTURES=90"]
    subprocess.run([*words, *flags], env=env, check=True, capture_output=True)
    return ["ninja", "-C", top / "build"]


def flashinfer_shape(home, launcher, env):
    folder = home / ".cache/flashinfer/op"
    folder.mkdir(parents=True)
    shutil.copy(KERNELS / "block_sort.cu", folder / "a.cu")
    (folder / "build.ninja").write_text(NINJA.format(launcher, folder))
    return ["ninja", "-C", folder]


def deepgemm_shape(home, launcher, env):
    (home / ".deep_gemm/tmp").mkdir(parents=True)
    folder = tempfile.mkdtemp(dir=home / ".deep_gemm/tmp")
    source = shutil.copy(KERNELS / "block_sort.cu", f"{folder}/kernel.cu")
    options = ["-arch=sm_90a", "-O3", "-lineinfo", "-cubin", "-o", f"{folder}/kernel.cubin"]
    return [*launcher.split(), "nvcc", source, *options]


def build_time(prepare, launcher, store):
    home = Path(tempfile.mkdtemp(dir=os.getcwd()))
    env = {**os.environ, "HOME": str(home), "TMPDIR": tempfile.mkdtemp(dir=os.getcwd())}
    env.update(KCACHE_DIR=store, CCACHE_DIR=store, CCACHE_BASEDIR=str(home), CCACHE_NOHASHDIR="1")
    words = prepare(home, launcher, env)
    start = time.perf_counter()
    subprocess.run(words, env=env, cwd=home, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    subprocess.run(["kcache", "stop"], env=env, check=True, capture_output=True)
    return seconds


def main():
    launchers = ["kcache", *filter(shutil.which, ["ccache"])]
    for prepare in (cmake_project, flashinfer_shape, deepgemm_shape):
        times = {}
        for _ in range(ROUNDS):
            for launcher in ("", *launchers):
                store = tempfile.mkdtemp(dir=os.getcwd())
                for title in (f"{launcher} cold", f"{launcher} warm") if launcher else ("alone",):
                    times.setdefault(title, []).append(build_time(prepare, launcher, store))
        cells = (f"{title} {statistics.median(each):.3f} s" for title, each in times.items())
        print(f"{prepare.__name__:<18}", ", ".join(cells), flush=True)


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    main()
