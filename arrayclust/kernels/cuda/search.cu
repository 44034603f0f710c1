// Nearest neighbours. A thread has one query. With few queries the targets are split along the
// grid's second axis, and the host's array code picks among the splits in a fixed order.

constexpr int BOX = 256;

// `LinkageTerms` of operands.py, and one query's nearest so far.
struct Search {
  const index_t *label, *rank;
  const double *offset, *size;
  bool ward;
  index_t query, winner;
  double height;

  __device__ void offer(index_t j, double raw) {
    double value = raw + (offset[query] + offset[j]);
    if (ward) {
      // Reject far targets, which are most of them, before the costly division.
      if (value * (2 * size[query] * size[j]) > height * (size[query] + size[j]) * (1 + 1e-12)) return;
      value *= ward_factor(size[query], size[j]);
    }
    if (!(value <= height) || label[j] == label[query]) return;
    if (value < height || rank[j] < rank[winner]) height = value, winner = j;
  }
};

// The bound of kernels/boxes.py on the measure from one row to a box.
template <int KIND>
__device__ inline double box_bound(const Measure& m, const double* own, index_t step,
                                   const double* low, const double* high, index_t boxes,
                                   double shrink, double slack) {
  constexpr int PLAIN = KIND == PARTIAL_GOWER ? GOWER : KIND;
  Sums sums = {};
  double squares = 0;
  for (index_t k = 0; k < m.width; ++k) {
    const double x = own[k * step], diff = fmax(low[k * boxes] - x, x - high[k * boxes]);
    add<PLAIN>(sums, m, k, diff > 0 ? diff : 0, 0, 0);
    if (KIND == CENTRE_SQUARES) squares += x * x;
  }
  return finish<PLAIN>(sums, m) * shrink - slack * squares;
}

template <int KIND>
__global__ void nearest(
    index_t width, const double* table /* cells */, index_t cells, double number,
    const double* points /* n * stride */, index_t n, index_t stride,
    const double* own /* stride * count */, const index_t* queries /* count */, index_t count,
    const index_t* live /* 1 */, const index_t* label /* n */, const index_t* rank /* n */,
    const double* offset /* n */, const double* size /* n */, index_t ward,
    const double* low /* width * boxes */, const double* high /* width * boxes */,
    const double* box_offset /* boxes */, const double* box_size /* boxes */,
    const index_t* box_label /* boxes */, index_t boxes, double shrink, double slack,
    index_t* index /* splits * count */, double* height /* splits * count */, index_t splits) {
  __shared__ int opened;
  const Measure m = {width, table, number};
  const index_t leader = (index_t)blockIdx.x * BLOCK, i = lesser(leader + threadIdx.x, count - 1);
  if (leader >= *live) return;
  Search search = {label, rank, offset, size, ward != 0, queries[i], 0, infinity()};
  const index_t runs = (n + BOX - 1) / BOX;
  const index_t begin = runs * blockIdx.y / splits, end = runs * (blockIdx.y + 1) / splits;
  // Starting at the block's own box gives a good bound early.
  const index_t own_box = queries[leader] / BOX, turn = own_box > begin && own_box < end ? own_box - begin : 0;
  for (index_t visit = 0; visit < end - begin; ++visit) {
    const index_t box = begin + (visit + turn) % (end - begin), last = lesser((box + 1) * BOX, n) - 1;
    if (boxes) {
      double bound = box_bound<KIND>(m, own + i, count, low + box, high + box, boxes, shrink, slack);
      bound += offset[search.query] + box_offset[box];
      if (ward) bound = fmax(bound, 0.0) * ward_factor(size[search.query], box_size[box]) * shrink;
      __syncthreads();  // the last verdict has been read
      if (threadIdx.x == 0) opened = 0;
      __syncthreads();  // it has been cleared
      if (bound <= search.height && box_label[box] != label[search.query]) opened = 1;
      __syncthreads();  // every thread has had its say
      if (!opened) continue;
    }
    for (index_t first = box * BOX; first <= last; first += TILE) {
      double value[TILE];
      tile_values<KIND>(m, own + i, count, points, first, last, true, value);
#pragma unroll
      for (int t = 0; t < TILE; ++t) search.offer(lesser(first + t, last), value[t]);
    }
  }
  if (leader + threadIdx.x < count) {
    index[blockIdx.y * count + i] = search.winner, height[blockIdx.y * count + i] = search.height;
  }
}

// Distances reduced by cluster. `points` are sorted by `owner`, and `cuts` splits them between
// clusters. `order` lists the queries by falling number of pending rows, so that the threads of a
// block have about as much to do.
template <int KIND>
__global__ void nearest_cluster(
    index_t width, const double* table /* cells */, index_t cells, double number,
    const double* points /* n * width */, const index_t* owner /* n */,
    const double* weight /* n */, index_t n, const index_t* cuts /* 2 * splits */,
    const double* own /* width * rows */, const double* own_weight /* rows */, index_t rows,
    const index_t* starts /* count */, const index_t* lengths /* count */,
    const index_t* order /* count */, const index_t* queries /* count */, index_t count,
    index_t largest, double power,
    double* stored /* kept * clusters */, index_t kept, const index_t* slots /* count */,
    const index_t* label /* clusters */, const index_t* rank /* clusters */,
    const double* offset /* clusters */, const double* size /* clusters */, index_t ward,
    const double* mass /* clusters */, index_t clusters,
    index_t* index /* splits * count */, double* height /* splits * count */, index_t splits) {
  const Measure m = {width, table, number};
  const index_t leader = (index_t)blockIdx.x * BLOCK, longest = lengths[order[leader]];
  const bool live = leader + threadIdx.x < count;
  const index_t i = order[lesser(leader + threadIdx.x, count - 1)];
  const index_t begin = cuts[blockIdx.y], last = cuts[splits + blockIdx.y] - 1;
  Search search = {label, rank, offset, size, ward != 0, queries[i], 0, infinity()};
  double* raw = live && slots[i] >= 0 ? stored + slots[i] * clusters : nullptr;

  if (!longest && begin <= last) {
    for (index_t j = owner[begin]; raw && j <= owner[last]; ++j)
      search.offer(j, raw[j] / (mass[search.query] * mass[j]));
  }
  double running = 0;
  for (index_t first = begin; longest && first <= last; first += TILE) {
    double folded[TILE] = {};
    for (index_t r = 0; r < longest; ++r) {
      const index_t row = lesser(starts[i] + r, rows - 1);
      double value[TILE];
      tile_values<KIND>(m, own + row, rows, points, first, last, r == 0, value);
#pragma unroll
      for (int t = 0; t < TILE; ++t) {
        const double v = power == 1 ? value[t] : power == 2 ? value[t] * value[t] : sqrt(value[t]);
        if (r < lengths[i]) folded[t] = largest ? larger(folded[t], v) : folded[t] + v * own_weight[row];
      }
    }
#pragma unroll
    for (int t = 0; t < TILE; ++t) {
      if (first + t > last) continue;
      const index_t j = owner[first + t];
      running = largest ? larger(running, folded[t]) : running + folded[t] * weight[first + t];
      if (first + t < last && owner[first + t + 1] == j) continue;
      if (raw) raw[j] = running = largest ? larger(raw[j], running) : raw[j] + running;
      search.offer(j, running / (mass[search.query] * mass[j]));
      running = 0;
    }
  }
  if (live) index[blockIdx.y * count + i] = search.winner, height[blockIdx.y * count + i] = search.height;
}
