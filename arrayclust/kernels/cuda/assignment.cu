// The K-means step. A block takes every `blocks`-th tile of rows and owns one slice of `sums`, in
// which each cell has one writer that adds the rows in order. So there are no atomics.

constexpr int NARROW = 16;  // columns in shared memory

// Copy up to NARROW columns from `left` on, of ROWS rows from `first` on, with row `last` standing
// in for those beyond it. Neighbouring threads read neighbouring cells.
template <int ROWS, int PITCH>
__device__ inline void stage(double (&lines)[NARROW][PITCH], const double* table, index_t d,
                             index_t left, index_t first, index_t last) {
  const int column = threadIdx.x % NARROW;
  for (int row = threadIdx.x / NARROW; left + column < d && row < ROWS; row += BLOCK / NARROW)
    lines[column][row] = table[lesser(first + row, last) * d + left + column];
}

__global__ void assign(
    const double* x /* n * d */, index_t n, index_t d,
    const double* weight /* weights */, index_t weights,
    const double* centres /* k * d */, index_t k, index_t* labels /* labelled */, index_t labelled,
    double* out /* 2 * outs */, index_t outs,
    double* sums /* blocks * k * cells */, index_t cells, index_t blocks) {
  // The padding spreads the transposing writes over the banks.
  alignas(16) __shared__ double own[NARROW][BLOCK + 1], tile[NARROW][TILE + 2];
  __shared__ index_t found[BLOCK];
  __shared__ int team_of[BLOCK];
  // A centre's cells are d first moments, d second moments and the count. A team of threads, one
  // for each column, adds up the rows of every `teams`-th centre.
  double* own_sums = sums + blockIdx.x * k * cells;
  const int across = (int)lesser(d, BLOCK), teams = BLOCK / across;
  const int team = threadIdx.x / across, place = threadIdx.x % across;
  for (index_t top = (index_t)blockIdx.x * BLOCK; top < n; top += blocks * BLOCK) {
    const index_t i = top + threadIdx.x;
    double best = infinity(), second = best;
    index_t winner = 0;
    for (index_t first = 0; first < k; first += TILE) {
      double value[TILE] = {};
      for (index_t left = 0; left < d; left += NARROW) {
        __syncthreads();  // the last tiles, and the last rows' labels, have been read
        if (first == 0 || d > NARROW) stage<BLOCK>(own, x, d, left, top, n - 1);
        stage<TILE>(tile, centres, d, left, first, k - 1);
        __syncthreads();  // these tiles have been written
        for (int a = 0; a < (int)lesser(NARROW, d - left); ++a) {
#pragma unroll
          for (int t = 0; t < TILE; ++t) {
            const double diff = own[a][threadIdx.x] - tile[a][t];
            value[t] += diff * diff;
          }
        }
      }
#pragma unroll
      for (int t = 0; t < TILE; ++t) {
        if (first + t >= k || !(value[t] < second)) continue;
        if (value[t] < best) second = best, best = value[t], winner = first + t;
        else second = value[t];
      }
    }
    if (i < n && labelled) labels[i] = winner;
    if (i < n && outs) out[2 * i] = best, out[2 * i + 1] = second;
    found[threadIdx.x] = winner, team_of[threadIdx.x] = i < n ? (int)winner % teams : -1;
    __syncthreads();  // the labels have been written
    for (int row = 0; row < BLOCK; ++row) {
      if (team_of[row] != team) continue;
      const double w = weights ? weight[top + row] : 1;
      const double *point = x + (top + row) * d, *centre = centres + found[row] * d;
      double* cell = own_sums + found[row] * cells;
      for (index_t a = place; a < d; a += across) {
        const double diff = point[a] - centre[a];
        cell[a] += w * diff, cell[d + a] += w * diff * diff;
      }
      if (place == 0) cell[2 * d] += w;
    }
  }
}
