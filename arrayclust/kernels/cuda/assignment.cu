// The K-means step. A block takes every `blocks`-th tile of rows and owns one slice of `sums`, in
// which each cell has one writer that adds the rows in order. So there are no atomics.

__global__ void assign(
    const double* x /* n * d */, index_t n, index_t d,
    const double* weight /* weights */, index_t weights,
    const double* centres /* k * d */, index_t k, index_t* labels /* labelled */, index_t labelled,
    double* out /* 2 * outs */, index_t outs,
    double* sums /* blocks * k * cells */, index_t cells, index_t blocks) {
  __shared__ index_t found[BLOCK];
  const Measure m = {d, nullptr, 0};
  // A centre's cells are d first moments, d second moments and the count.
  double* own_sums = sums + blockIdx.x * k * cells;
  const int across = (int)lesser(d, BLOCK), teams = BLOCK / across, team = threadIdx.x / across;
  for (index_t top = (index_t)blockIdx.x * BLOCK; top < n; top += blocks * BLOCK) {
    const index_t i = lesser(top + threadIdx.x, n - 1);
    double best = infinity(), second = best;
    index_t winner = 0;
    for (index_t first = 0; first < k; first += TILE) {
      double value[TILE];
      tile_values<SQUARES>(m, x + i * d, 1, centres, first, k - 1, true, value);
#pragma unroll
      for (int t = 0; t < TILE; ++t) {
        if (first + t >= k) continue;
        second = fmin(second, fmax(value[t], best));
        if (value[t] < best) best = value[t], winner = first + t;
      }
    }
    if (top + threadIdx.x < n) {
      if (labelled) labels[i] = winner;
      if (outs) out[2 * i] = best, out[2 * i + 1] = second;
    }
    // The barriers in tile_values have seen the last round's reads of `found` out.
    found[threadIdx.x] = winner;
    __syncthreads();  // the labels have been written
    for (int row = 0; team < teams && row < lesser(BLOCK, n - top); ++row) {
      const index_t label = found[row];
      if ((int)label % teams != team) continue;
      const double w = weights ? weight[top + row] : 1;
      double* cell = own_sums + label * cells;
      for (index_t a = threadIdx.x % across; a < d; a += across) {
        const double gap = x[(top + row) * d + a] - centres[label * d + a];
        cell[a] += w * gap, cell[d + a] += w * gap * gap;
        if (a == 0) cell[2 * d] += w;
      }
    }
  }
}
