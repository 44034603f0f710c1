// The K-means step in float64: labels, and then the groups' moments.

// A thread labels one row.
extern "C" __global__ void exact_labels(
    TABLE, const double* centres /* k * d */, index_t k,
    index_t* labels /* n */, double* out /* 2 * outs */, index_t outs) {
  const index_t i = lesser(thread_number(), n - 1);
  double best = infinity(), second = best;
  index_t winner = 0;
  for (index_t first = 0; first < k; first += TILE) {
    double value[TILE];
    tile_values(Measure{d}, CELLS_OF_TABLE + i * d, 1, centres, first, k - 1, value);
#pragma unroll
    for (int t = 0; t < TILE; ++t) {
      if (first + t >= k || !(value[t] < second)) continue;
      if (value[t] < best) second = best, best = value[t], winner = first + t;
      else second = value[t];
    }
  }
  if (i != thread_number()) return;
  labels[i] = winner;
  if (outs) out[2 * i + 1] = second;
}

// A thread measures one row against its own centre.
extern "C" __global__ void own_squares(
    TABLE, const double* centres /* k * d */, index_t k,
    const index_t* labels /* n */, double* out /* 2 * n */) {
  const index_t i = thread_number();
  if (i < n) out[2 * i] = (CELLS_OF_TABLE + i * d).squares(centres + labels[i] * d, d);
}

// A block sums SLAB columns of up to GROUP centres in shared memory, over one split of the rows.
constexpr int SLAB = 16, GROUP = 96, TEAMS = BLOCK / SLAB;

// A centre's cells are d first moments, d second moments and the count. Each line of `own_sums` has
// one team of threads, which adds its rows in order. If some rows are listed as `moved`, only they
// count: each once for its label, and once against its `old` one.
extern "C" __global__ void tally(
    TABLE, const double* weight /* weights */, index_t weights,
    const double* centres /* k * d */, index_t k, const index_t* labels /* n */,
    const index_t* moved /* moves */, index_t moves, const index_t* old /* olds */, index_t olds,
    double* sums /* splits * k * cells */, index_t splits, index_t cells) {
  __shared__ double own_sums[GROUP][2 * SLAB + 1];
  const Cells x = CELLS_OF_TABLE;
  const index_t slabs = (d + SLAB - 1) / SLAB, first = blockIdx.x / slabs * GROUP;
  const int team = threadIdx.x / SLAB, place = threadIdx.x % SLAB, count = (int)lesser(GROUP, k - first);
  const index_t column = blockIdx.x % slabs * SLAB + place;
  // With few centres each has several lines, so that a large group keeps all teams busy.
  int copies = TEAMS;
  while (copies * count > GROUP) copies /= 2;
  for (int at = threadIdx.x; at < GROUP * (2 * SLAB + 1); at += BLOCK)
    own_sums[at / (2 * SLAB + 1)][at % (2 * SLAB + 1)] = 0;
  __syncthreads();  // the sums have been cleared

  const auto row_of = [&](index_t entry) { return moves ? moved[entry / 2] : entry; };
  const auto leaves = [&](index_t entry) { return moves && entry % 2; };
  const auto label_of = [&](index_t entry) { return (leaves(entry) ? old : labels)[row_of(entry)]; };
  const index_t entries = moves ? 2 * moves : n, end = entries * (blockIdx.y + 1) / splits;
  for (index_t top = entries * blockIdx.y / splits; top < end; top += WARP) {
    const auto line_of = [&](int row) {
      const index_t centre = label_of(top + row) - first;
      return centre >= 0 && centre < count ? (int)centre * copies + (row & (copies - 1)) : -1;
    };
    // A warp holds two teams.
    const int whose = top + lane() < end ? line_of(lane()) % TEAMS : -1;
    const unsigned even = __ballot_sync(EVERY_LANE, whose == (team & ~1));
    const unsigned odd = __ballot_sync(EVERY_LANE, whose == (team | 1));
    for (unsigned rows = column < d ? team % 2 ? odd : even : 0; rows; rows &= rows - 1) {
      const index_t entry = top + __ffs(rows) - 1, i = row_of(entry);
      const double w = (weights ? weight[i] : 1) * (leaves(entry) ? -1 : 1);
      const double diff = x[i * d + column] - centres[label_of(entry) * d + column];
      double* line = own_sums[line_of(__ffs(rows) - 1)];
      line[place] += w * diff, line[SLAB + place] += w * diff * diff;
      if (!place) line[2 * SLAB] += w;
    }
  }
  __syncthreads();  // all the rows have been added

  for (int centre = team; column < d && centre < count; centre += TEAMS) {
    const auto total = [&](int at) {
      double sum = 0;
      for (int copy = 0; copy < copies; ++copy) sum += own_sums[centre * copies + copy][at];
      return sum;
    };
    double* cell = sums + (blockIdx.y * k + first + centre) * cells;
    cell[column] = total(place), cell[d + column] = total(SLAB + place);
    if (!column) cell[2 * d] = total(2 * SLAB);
  }
}
