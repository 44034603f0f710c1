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
