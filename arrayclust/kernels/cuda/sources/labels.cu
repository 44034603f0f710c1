// K-means' labels in float32, straight from the table. Rows left in doubt are measured in float64.

// Each row's nearest centre, or -1 where float32 cannot tell. The `centres` have been shifted by
// `origin` and scaled by `unit`, and `floors` are their squared lengths less the share `error`.
extern "C" __global__ void __launch_bounds__(BLOCK, Singles::RESIDENT) screen_labels(
    TABLE, const double* origin /* d */, double unit,
    const float* centres /* k * d */, const float* floors /* k */, index_t k, double error, double tiny,
    index_t* labels /* n */, double* out /* 2 * outs */, index_t outs) {
  constexpr int OWN = Singles::OWN, BUCKETS = Singles::BUCKETS;
  __shared__ float lengths[OWN][8];
  const index_t top = (index_t)blockIdx.x * OWN;
  const int last = (int)lesser(n - top, OWN) - 1;
  float best[EACH], second[EACH], squares[OWN / (BLOCK / 8)] = {};
  int winner[EACH] = {};
#pragma unroll
  for (int q = 0; q < EACH; ++q) best[q] = second[q] = (float)infinity();

  const Cells x = CELLS_OF_TABLE + top * d;
  for (int step = 0; Singles::first(step) < k; ++step) {
    const auto own = [&](int row, int column) {
      const float value = (float)((x[(row < last ? row : last) * (int)d + column] - origin[column]) * unit);
      // The rows' squared lengths are summed as they are staged.
#pragma unroll
      for (int at = 0; at < OWN / (BLOCK / 8); ++at)
        if (!step && row / (BLOCK / 8) == at) squares[at] = fmaf(value, value, squares[at]);
      return -2 * value;
    };
    float score[EACH][EACH];
#pragma unroll
    for (int t = 0; t < EACH; ++t) {
      const float floor = Singles::other(step, t) < k ? floors[Singles::other(step, t)] : (float)infinity();
#pragma unroll
      for (int q = 0; q < EACH; ++q) score[q][t] = floor;
    }
    Singles::add_products(score, own, centres, step, k, (int)d);
#pragma unroll
    for (int q = 0; q < EACH; ++q) {
#pragma unroll
      for (int t = 0; t < EACH; ++t) {
        second[q] = fminf(second[q], fmaxf(best[q], score[q][t]));
        if (score[q][t] < best[q]) best[q] = score[q][t], winner[q] = Singles::other(step, t);
      }
    }
  }
#pragma unroll
  for (int at = 0; at < OWN / (BLOCK / 8); ++at)
    lengths[at * (BLOCK / 8) + threadIdx.x / 8][threadIdx.x % 8] = squares[at];
  __syncthreads();  // the lengths have been written

  // The buckets agree on each row, and then the q-th of them decides row q.
  float least = 0, next = 0;
  int nearest = 0;
#pragma unroll
  for (int q = 0; q < EACH; ++q) {
    const float lowest = across_lanes(best[q], Least(), BUCKETS);
    const int found = across_lanes(best[q] == lowest ? winner[q] : (int)k - 1, Least(), BUCKETS);
    const float other = across_lanes(winner[q] == found ? second[q] : best[q], Least(), BUCKETS);
    if (Singles::bucket() == q) least = lowest, next = other, nearest = found;
  }
  const int row = Singles::own_place(Singles::bucket());
  if (Singles::bucket() >= EACH || row > last) return;
  float length = 0;
  for (int at = 0; at < 8; ++at) length += lengths[row][at];
  // Each of two scores is within `error` of the row's and its centre's squared lengths.
  const float doubt = 3 * (float)error * (length + floors[nearest]) + (float)tiny;
  labels[top + row] = least + doubt < next ? nearest : -1;
  if (outs) out[2 * (top + row) + 1] = larger(next + length * (1 - 2 * error) - tiny, 0) / unit / unit;
}
