// Tiles of distances. A thread has one of the n rows in `own`, and goes down the rows of `points`.
// With `upper`, row i gets only the cells from i on, and the rows lie end to end.

extern "C" __global__ void distances(
    MEASURE, const double* points /* rows * stride */, index_t rows, index_t stride,
    const double* own /* stride * n */, index_t n, double power,
    double* out /* outs */, index_t outs, index_t down, index_t across, index_t upper) {
  const Measure m = {width, table, number, undefined};
  const index_t j = thread_number();
  for (index_t first = (index_t)blockIdx.y * TILE; first < rows; first += (index_t)gridDim.y * TILE) {
    double value[TILE];
    tile_values(m, own + lesser(j, n - 1), n, points, first, rows - 1, value);
#pragma unroll
    for (int t = 0; t < TILE; ++t) {
      const index_t i = first + t;
      if (i < rows && j < n && !(upper && j < i))
        out[i * down + j * across - (upper ? i * (i + 1) / 2 : 0)] = raised(value[t], power);
    }
  }
}
