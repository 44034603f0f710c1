// What CuPy's own kernels begin with.
#include "cuda_on_cpu.h"

#include <cupy/carray.cuh>
