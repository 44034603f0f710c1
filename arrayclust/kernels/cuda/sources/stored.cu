// Rows of raw values: reading each query's nearest from them, and updating them for merges.

// A warp has one query and a split of the clusters. The query's stored row, if it has one, takes in
// what `fold` left for its pending rows.
extern "C" __global__ void scan(
    TERMS, index_t largest, double* stored /* kept * clusters */, index_t kept,
    const index_t* slots /* count */, const double* folded /* folds * length */, index_t folds,
    index_t length, const index_t* own_starts /* own_edges */, index_t own_edges,
    const index_t* starts /* edges */, index_t edges, const index_t* queries /* count */, index_t count,
    index_t* index /* count * splits */, double* height /* count * splits */, index_t splits) {
  const index_t i = warp_number();
  if (i >= count) return;
  const Fold fold = {largest != 0};
  const bool is_pending = folds && own_starts[i] < own_starts[i + 1];
  const double own_mass = mass[queries[i]];
  double* row = slots[i] < 0 ? nullptr : stored + slots[i] * clusters;
  Link link = LINK_OF(queries[i]);
  for (index_t left = (index_t)blockIdx.y * WARP; left < clusters; left += splits * WARP) {
    const index_t j = left + lane();
    double raw = row && j < clusters ? row[j] : 0;
    if (is_pending) {
      const bool has_rows = j < clusters && starts[j] < starts[j + 1];
      const index_t first = has_rows ? j + starts[j] / WARP : 0;
      const index_t end = has_rows ? j + (starts[j + 1] - 1) / WARP + 1 : 0;
      const auto cell = [&](index_t at, double) { return folded[i * length + at]; };
      raw = fold(raw, over_run(first, end, 0, 0, cell, fold));
      if (row && has_rows) row[j] = raw;
    }
    if (j < clusters) {
      const double masses = own_mass * mass[j];
      link.offer(j, masses == 1 ? raw : raw / masses);
    }
  }
  link.agree();
  if (!lane())
    index[i * splits + blockIdx.y] = link.winner, height[i * splits + blockIdx.y] = link.height;
}

// A warp has one query, and picks the best of its splits' links.
extern "C" __global__ void best_links(
    const index_t* rank /* clusters */, index_t clusters,
    const index_t* indices /* count * splits */, const double* heights /* count * splits */,
    index_t splits, index_t* index /* count */, double* height /* count */, index_t count) {
  const index_t i = warp_number();
  if (i >= count) return;
  Link link = {nullptr, rank};
  for (index_t at = lane(); at < splits; at += WARP)
    link.keep(indices[i * splits + at], heights[i * splits + at]);
  link.agree();
  if (!lane()) index[i] = link.winner, height[i] = link.height;
}

#define JOINS double* stored /* kept * clusters */, index_t kept, index_t clusters, \
    const index_t* a /* merges */, index_t merges, index_t largest, index_t halves

// `merged_raw` of operands.py.
__device__ inline double merged_raw(bool largest, bool halves, double a, double b) {
  return largest ? larger(a, b) : halves ? (a + b) / 2 : a + b;
}

// A block has one merge.
extern "C" __global__ void join_rows(
    JOINS, const index_t* slots /* clusters */, const index_t* other /* merges */) {
  const index_t own = slots[a[blockIdx.x]], second = other[blockIdx.x];
  if (own < 0 || (second < 0 && !halves)) return;
  for (index_t j = blockIdx.y * BLOCK + threadIdx.x; j < clusters; j += gridDim.y * BLOCK) {
    double& raw = stored[own * clusters + j];
    raw = merged_raw(largest, halves, raw, second < 0 ? 0 : stored[second * clusters + j]);
  }
}

// A thread has one merge in one row.
extern "C" __global__ void join_columns(JOINS, const index_t* b /* merges */) {
  for (index_t at = thread_number(); at < kept * merges; at += (index_t)gridDim.x * BLOCK) {
    double* row = stored + at / merges * clusters;
    double& raw = row[a[at % merges]];
    raw = merged_raw(largest, halves, raw, row[b[at % merges]]);
  }
}
