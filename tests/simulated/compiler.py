"""Compiling CUDA C with g++, in place of NVRTC."""

import ctypes
import hashlib
import os
import re
import subprocess
from functools import partial
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
CUPY_HEADERS = Path(find_spec("cupy").origin).parent / "_core" / "include"
FLAGS = ["-std=c++17", "-O1", "-w", "-fpermissive", "-ffp-contract=off", "-mpopcnt", "-fPIC"]
# Otherwise the libraries would share the static arrays of inline functions with the same name.
FLAGS += ["-fno-gnu-unique"]
FLAGS += [f"-I{HERE / 'include'}", f"-I{CUPY_HEADERS}"]
# The address sanitizer cannot follow the threads' own stacks, but the other checks their arrays.
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "--param=asan-stack=0"]
# How a kernel's threads run; as in scheduler.cpp.
AS_ONE, IN_TURN, TOGETHER, IN_STEP = range(4)


def digest(*texts):
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:24]


OWN = digest(*(path.read_text() for path in sorted(HERE.rglob("*.*")) if ".pyc" not in path.name))
CACHE = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "arrayclust-simulated", OWN
)


def built(name, options, text=None):
    """The file of this name in the cache, which g++ makes if it is not there."""
    if not (path := CACHE / name).exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        # Under another name until it is whole, since several workers may be building it.
        unfinished = path.with_name(f"{name}.{os.getpid()}")
        command = ["g++", *FLAGS, *options, "-o", unfinished]
        env = {key: value for key, value in os.environ.items() if key != "LD_PRELOAD"}
        done = subprocess.run(command, input=text, text=True, capture_output=True, env=env)
        if done.returncode:
            raise SystemError(f"g++ failed: {done.stderr[:3000]}")
        unfinished.replace(path)
    return path


def scheduler():
    path = built("scheduler.so", ["-O2", "-shared", HERE / "scheduler.cpp"])
    return ctypes.PyDLL(str(path), ctypes.RTLD_GLOBAL)


def compiled(sanitized, source, options=(), *, name_expressions=None, **_):
    from cupy.cuda.function import Module

    found = re.findall(r"__global__\s+void\s+(?:__launch_bounds__\(.*?\)\s*)?(\w+)\s*\(", source)
    symbols = {name: re.sub(r"\W", "_", name) for name in name_expressions or found}
    text = re.sub(r"extern __shared__ (.*?)\[\]", r"static \1[6144]", source)
    for name, symbol in symbols.items():
        text += f'\nextern "C" void run_{symbol}(void** given) {{ call_kernel({name}, given); }}'
    flags = [option for option in options if option.startswith("-D")]
    if source.startswith("constexpr int KIND"):
        # Ours, which must keep all threads in step.
        mode, header = IN_STEP, HERE / "include" / "cuda_on_cpu.h"
        flags += SANITIZERS if sanitized else ["-nodefaultlibs"]
    else:
        mode = IN_TURN if re.search("return;|scatter|cupy_copy", source) else AS_ONE
        mode = TOGETHER if re.search("__sync|__shfl", source) or "CUPY_FOR" not in source else mode
        # Precompiled, which makes CuPy's hundreds of small kernels several times quicker to build.
        prelude = HERE / "include" / "prelude.h"
        header = built("prelude.h.gch", ["-xc++-header", prelude]).with_suffix("")
        flags += ["-nodefaultlibs"]
    options = [*flags, "-shared", "-include", header, "-xc++", "-", "-lm", "-lgcc", "-lc"]
    module = Module()
    module.load(f"{built(digest(text, *flags) + '.so', options, text)}|{mode}".encode())
    module._set_mapping(symbols)
    return module


def install(sanitized):
    import cuda.pathfinder
    from cupy_backends.cuda.libs import nvrtc

    from simulated.runtime import replace

    os.environ["CUPY_CACHE_DIR"] = str(CACHE)
    if "getVersion" in getattr(nvrtc, "__pyx_capi__", ()):
        replace(nvrtc, "getVersion", lambda: (13, 0))
    nvrtc.getVersion = lambda: (13, 0)
    cuda.pathfinder.find_nvidia_header_directory = lambda name: str(HERE / "include")
    from cupy.cuda import compiler

    compiler._compile_module_with_cache = partial(compiled, sanitized)
