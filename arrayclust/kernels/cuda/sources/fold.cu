// The measure from pending rows to all rows, reduced by cluster on both sides.
//
// A thread has one of all the rows, which are sorted by `owner`, and goes down the pending rows. So
// a giant cluster on either side is shared among all blocks. At the end of each query, a warp
// reduces each cluster's lanes into the cell at owner + warp number, and `scan` reduces those.
//
// The grid's second axis splits the queries. A launch takes their rows from `first_row` on.

#define SIDES const double* columns /* width * n */, const index_t* owner /* n */, \
    const double* weight /* n */, index_t n, const index_t* starts /* edges */, index_t edges, \
    const double* own /* rows * width */, const double* own_weight /* rows */, index_t rows, \
    const index_t* own_starts /* own_edges */, index_t own_edges, index_t first_row, index_t end_row, \
    double* folded /* folds * length */, index_t folds, index_t length

// This thread's row j, and the lanes that share its cluster.
struct Target {
  index_t j, cell;
  bool is_head;
  int after, longest;  // the later lanes of the same cluster: for this lane, and the most for any

  __device__ Target(const index_t* owner, const index_t* starts, index_t n) {
    j = lesser(thread_number(), n - 1), cell = owner[j] + j / WARP;
    is_head = j == thread_number() && (!lane() || j == starts[owner[j]]);
    after = (int)lesser(starts[owner[j] + 1] - 1 - j, WARP - 1 - lane());
    longest = -across_lanes(-after, Least());
  }

  // Reduce by cluster into a query's cells, on top of an earlier launch's values if it `continues`.
  __device__ void write(double value, Fold fold, double* cells, bool continues) const {
#pragma unroll 1
    for (int step = 1; step <= longest; step *= 2) {
      const double later = __shfl_down_sync(EVERY_LANE, value, step);
      if (step <= after) value = fold(value, later);
    }
    if (is_head) cells[cell] = continues ? fold(cells[cell], value) : value;
  }
};

// Small queries share a tile.
extern "C" __global__ void fold(MEASURE, SIDES, index_t largest, double power) {
  const Measure m = {width, table, number, undefined};
  const Target target(owner, starts, n);
  const double w = largest ? 1 : weight[target.j];
  index_t i = folds * blockIdx.y / gridDim.y;
  const index_t begin = own_starts[i] > first_row ? own_starts[i] : first_row;
  const index_t end = lesser(own_starts[folds * (blockIdx.y + 1) / gridDim.y], end_row);
  index_t own_end = begin;
  double running = 0;
  for (index_t first = begin; first < end; first += TILE) {
    double value[TILE];
    tile_values(m, columns + target.j, n, own, first, end - 1, value);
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
      target.write(running * w, Fold{largest != 0}, folded + i * length, own_starts[i] < first_row);
      running = 0;
    }
  }
}

constexpr int ROUGH_TILE = 32;

// Of the `count` rows in `own`, the farthest from y in float32; or -1 if another is within `error`.
// Both sides are taken from the first own row. No row is further from that than twice the largest
// distance, so their rounding is small beside that distance, whatever the table's offset.
__device__ inline int roughly_farthest(const double* y, index_t step, const double* own, int count,
                                       index_t width, double unit, float error, float tiny) {
  alignas(16) __shared__ float tile[CHUNK][ROUGH_TILE];
  float best = -1, second = -1;
  int found = 0;
  for (int first = 0; first < count; first += ROUGH_TILE) {
    float squares[ROUGH_TILE] = {};
    for (index_t left = 0; left < width; left += CHUNK) {
      const int columns = (int)lesser(CHUNK, width - left), place = threadIdx.x % ROUGH_TILE;
      const double* row = own + lesser(first + place, count - 1) * width + left;
      __syncthreads();  // the last tile has been read
      for (int k = threadIdx.x / ROUGH_TILE; k < columns; k += BLOCK / ROUGH_TILE)
        tile[k][place] = (float)((row[k] - own[left + k]) * unit);
      __syncthreads();  // the rough tile has been written
      for (int k = 0; k < columns; ++k) {
        const float x = (float)((y[(left + k) * step] - own[left + k]) * unit);
#pragma unroll
        for (int t = 0; t < ROUGH_TILE; ++t) squares[t] = fmaf(x - tile[k][t], x - tile[k][t], squares[t]);
      }
    }
#pragma unroll
    for (int t = 0; t < ROUGH_TILE; ++t) {
      if (first + t >= count) break;
      second = fmaxf(second, fminf(best, squares[t]));
      if (squares[t] > best) best = squares[t], found = first + t;
    }
  }
  return second < best * (1 - error) - tiny ? found : -1;
}

// `fold` for the largest squared distance, with float64 only for the rows that float32 picks.
// `unit` brings all differences below 1.
extern "C" __global__ void fold_farthest(MEASURE, SIDES, double unit, double error, double tiny) {
  const Measure m = {width, table, number, undefined};
  const Target target(owner, starts, n);
  for (index_t i = folds * blockIdx.y / gridDim.y; i < folds * (blockIdx.y + 1) / gridDim.y; ++i) {
    const index_t first = own_starts[i] > first_row ? own_starts[i] : first_row;
    const int count = (int)(lesser(own_starts[i + 1], end_row) - first);
    if (count <= 0) continue;
    const double *y = columns + target.j, *x = own + first * width;
    const int found = roughly_farthest(y, n, x, count, width, unit, (float)error, (float)tiny);
    double farthest = 0;
    for (int row = found < 0 ? 0 : found; row < (found < 0 ? count : found + 1); ++row)
      farthest = larger(farthest, between(m, x + row * width, 1, y, n));
    target.write(farthest, Fold{true}, folded + i * length, own_starts[i] < first_row);
  }
}
