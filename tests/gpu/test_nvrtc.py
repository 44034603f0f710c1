"""The kernels as NVIDIA's own compiler sees them, for the oldest card and for an H100."""

import re
from pathlib import Path

import pytest

import arrayclust as ac
from arrayclust.kernels.measures import FUSED_MEASURES

SOURCES = Path(ac.__file__).parent / "kernels/cuda/sources"
FILES = sorted(path.name for path in SOURCES.glob("*.cu"))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", FILES)
def test_a_source_file_compiles(cuda, file, architecture):
    from cupy_backends.cuda.libs import nvrtc

    has_measure = "MEASURE," in (SOURCES / file).read_text("utf-8")
    kinds = len(FUSED_MEASURES) if has_measure and architecture == "sm_75" else 1
    for kind in range(2 if file == "screening.cu" else kinds):
        program = nvrtc.createProgram(cuda.launcher.source(file, kind), file, [], [])
        try:
            nvrtc.compileProgram(program, [*cuda.launcher.OPTIONS, f"-arch={architecture}"])
        except nvrtc.NVRTCError:
            pytest.fail(nvrtc.getProgramLog(program))
        assert nvrtc.getCUBIN(program).startswith(b"\x7fELF")


# Float64 instructions for those of PTX that take more or fewer than one.
INSTRUCTIONS = dict.fromkeys(["div", "sqrt", "rcp", "rsqrt"], 10)
INSTRUCTIONS |= dict.fromkeys(["ld", "st", "mov", "selp", "abs", "neg"], 0)


@pytest.mark.parametrize("measure", FUSED_MEASURES, ids=lambda kind: kind.__name__)
def test_a_measure_costs_about_what_is_declared(cuda, measure):
    from cupy_backends.cuda.libs import nvrtc

    headers = ((SOURCES / name).read_text("utf-8") for name in cuda.launcher.HEADERS)
    text = f"constexpr int KIND = {FUSED_MEASURES.index(measure)};" + "".join(headers)

    def instructions(body):
        kernel = f"__global__ void f(Sums* s, Measure* m, double* x) {{ {body}; }}"
        program = nvrtc.createProgram(text + kernel, "cost.cu", [], [])
        nvrtc.compileProgram(program, [*cuda.launcher.OPTIONS, "-arch=compute_75"])
        found = re.findall(r"^\s*(\w+)\S*\.f64\s", nvrtc.getPTX(program).decode(), re.MULTILINE)
        return sum(INSTRUCTIONS.get(name, 1) for name in found)

    diff = "PLANES == 2 ? x[0] - x[1] + (x[2] - x[3]) : x[0] - x[1]"
    column = instructions(f"add(*s, *m, 0, {diff}, x[0], x[1])")
    pair = instructions("*x = finish(*s, *m)")
    assert cuda.arguments.COSTS[measure] == pytest.approx((column, pair), rel=0.2, abs=1)
