// Nearest points, with none skipped. To fill the GPU, the points are split along the grid's second
// axis, and `best_links` then picks among the splits.

// A thread has one query.
extern "C" __global__ void nearest(
    MEASURE, TERMS, const double* points /* clusters * stride */, index_t stride,
    const double* own /* stride * count */, const index_t* queries /* count */, index_t count,
    index_t* index /* count * splits */, double* height /* count * splits */, index_t splits) {
  const Measure m = {width, table, number, undefined};
  const index_t i = lesser(thread_number(), count - 1);
  Link link = LINK_OF(queries[i]);
  for (index_t first = (index_t)blockIdx.y * TILE; first < clusters; first += splits * TILE) {
    double value[TILE];
    tile_values(m, own + i, count, points, first, clusters - 1, value);
#pragma unroll
    for (int t = 0; t < TILE; ++t) link.offer(lesser(first + t, clusters - 1), value[t]);
  }
  if (i == thread_number())
    index[i * splits + blockIdx.y] = link.winner, height[i * splits + blockIdx.y] = link.height;
}

// A warp has one query, and its lanes share the query's `candidates`; or all points, if none.
extern "C" __global__ void nearest_listed(
    MEASURE, TERMS, const double* points /* clusters * stride */, index_t stride,
    const index_t* candidates /* count * length */, index_t length,
    const index_t* queries /* count */, index_t count,
    index_t* index /* count * splits */, double* height /* count * splits */, index_t splits) {
  const Measure m = {width, table, number, undefined};
  const index_t i = warp_number(), end = length ? length : clusters;
  if (i >= count) return;
  Link link = LINK_OF(queries[i]);
  for (index_t at = (index_t)blockIdx.y * WARP + lane(); at < end; at += splits * WARP) {
    const index_t j = length ? candidates[i * length + at] : at;
    link.offer(j, between(m, points + queries[i] * stride, 1, points + j * stride, 1));
  }
  link.agree();
  if (!lane())
    index[i * splits + blockIdx.y] = link.winner, height[i * splits + blockIdx.y] = link.height;
}

// A thread has one query, and keeps its `length` nearest in a heap with the farthest first. The
// heaps come filled with infinity. A block starts at its own rows, which in spatial order are near.
extern "C" __global__ void nearest_several(
    MEASURE, const double* points /* n * stride */, index_t n, index_t stride,
    const double* own /* stride * count */, const index_t* queries /* count */, index_t count,
    index_t* index /* count * length */, double* found /* count * length */, index_t length) {
  const Measure m = {width, table, number, undefined};
  const index_t i = lesser(thread_number(), count - 1), query = queries[i];
  const index_t tiles = (n + TILE - 1) / TILE, start = queries[(index_t)blockIdx.x * BLOCK] / TILE;
  double* heap = found + i * length;
  index_t* rows = index + i * length;
  double farthest = i == thread_number() ? infinity() : -infinity();
  for (index_t tile = start; tile < start + tiles; ++tile) {
    const index_t first = (tile < tiles ? tile : tile - tiles) * TILE;
    double value[TILE];
    tile_values(m, own + i, count, points, first, n - 1, value);
#pragma unroll
    for (int t = 0; t < TILE; ++t) {
      if (!(value[t] < farthest) || first + t >= n || first + t == query) continue;
      index_t at = 0;
      for (index_t child = 1; child < length; at = child, child = 2 * at + 1) {
        if (child + 1 < length && heap[child + 1] > heap[child]) ++child;
        if (heap[child] <= value[t]) break;
        heap[at] = heap[child], rows[at] = rows[child];
      }
      heap[at] = value[t], rows[at] = first + t, farthest = heap[0];
    }
  }
}
