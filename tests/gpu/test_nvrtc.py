"""The kernels as NVIDIA's own compiler sees them, for the oldest card and for an H100."""

from pathlib import Path

import pytest

import arrayclust as ac
from arrayclust.kernels.measures import FUSED_MEASURES

FILES = sorted(path.name for path in Path(ac.__file__).parent.rglob("*.cu"))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", FILES)
def test_a_source_file_compiles(cuda, file, architecture):
    from cupy_backends.cuda.libs import nvrtc

    has_measure = "MEASURE," in Path(cuda.__file__).with_name(file).read_text()
    for kind in range(len(FUSED_MEASURES)) if has_measure and architecture == "sm_75" else [0]:
        program = nvrtc.createProgram(cuda.launcher.source(file, kind), file, [], [])
        try:
            nvrtc.compileProgram(program, [*cuda.launcher.OPTIONS, f"-arch={architecture}"])
        except nvrtc.NVRTCError:
            pytest.fail(nvrtc.getProgramLog(program))
        assert nvrtc.getCUBIN(program).startswith(b"\x7fELF")
