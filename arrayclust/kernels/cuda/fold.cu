// The measure from pending rows to all rows, reduced by cluster on both sides.
//
// A thread has one of all the rows, which are sorted by `owner`, and goes down the pending rows. So
// a giant cluster on either side is shared among all blocks. At the end of each query, a warp
// reduces each cluster's lanes into the cell at owner + warp number, and `scan` reduces those.

extern "C" __global__ void fold(
    MEASURE, index_t largest, double power,
    const double* columns /* width * n */, const index_t* owner /* n */,
    const double* weight /* n */, index_t n, const index_t* starts /* edges */, index_t edges,
    const double* own /* rows * width */, const double* own_weight /* rows */, index_t rows,
    const index_t* own_starts /* own_edges */, index_t own_edges, index_t first_row, index_t end_row,
    double* folded /* folds * length */, index_t folds, index_t length) {
  const Measure m = {width, table, number};
  const Fold fold = {largest != 0};
  const index_t j = lesser(thread_number(), n - 1), cluster = owner[j];
  const bool is_head = j == thread_number() && (!lane() || j == starts[cluster]);
  // The later lanes of the same cluster: for this lane, and the most for any.
  const int after = (int)lesser(starts[cluster + 1] - 1 - j, WARP - 1 - lane());
  const int longest = -across_lanes(-after, Least());
  const double w = largest ? 1 : weight[j];

  // The grid's second axis splits the queries. A launch takes their rows from `first_row` on.
  index_t i = folds * blockIdx.y / gridDim.y;
  const index_t begin = own_starts[i] > first_row ? own_starts[i] : first_row;
  const index_t end = lesser(own_starts[folds * (blockIdx.y + 1) / gridDim.y], end_row);
  index_t own_end = begin;
  double running = 0;
  for (index_t first = begin; first < end; first += TILE) {
    double value[TILE];
    tile_values(m, columns + j, n, own, first, end - 1, value);
#pragma unroll
    for (int t = 0; t < TILE; ++t) {
      const index_t row = first + t;
      if (row >= end) break;
      if (row == own_end) {
        while (own_starts[i + 1] <= row) ++i;
        own_end = lesser(own_starts[i + 1], end);
      }
      running = largest ? larger(running, value[t]) : fma(raised(value[t], power), own_weight[row], running);
      if (row + 1 < own_end) continue;
      running *= w;
#pragma unroll 1
      for (int step = 1; step <= longest; step *= 2) {
        const double later = __shfl_down_sync(EVERY_LANE, running, step);
        if (step <= after) running = fold(running, later);
      }
      if (is_head) {
        double& cell = folded[i * length + cluster + j / WARP];
        cell = own_starts[i] < first_row ? fold(cell, running) : running;
      }
      running = 0;
    }
  }
}
