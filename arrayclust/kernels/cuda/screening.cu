// Float32 matrix products, fused with picking each row's least. Float64 confirms what they find.
//
// A block multiplies 64 own rows by 128 others at a time, and a thread 8 by 8 of them in registers.
// So the 16 neighbouring lanes that share an own row each see a bucket of the others.

constexpr int OWN = 64, OTHERS = 128, EACH = 8, BUCKETS = OTHERS / EACH;

struct alignas(16) Four { float at[4]; };

// The padding spreads the transposing writes over the banks.
struct Tiles { Four own[CHUNK][OWN / 4 + 1], others[CHUNK][OTHERS / 4 + 1]; };

__device__ inline int bucket() { return threadIdx.x % BUCKETS; }
// Where this thread's q-th own row and t-th other row are in their tiles.
__device__ inline int own_place(int q) { return threadIdx.x / BUCKETS * EACH + q; }
__device__ inline int other_place(int t) { return t / 4 * (OTHERS / 2) + bucket() * 4 + t % 4; }

// Fill a tile with `cell(row, column)`.
template <int ROWS, class Cell>
__device__ inline void stage(Four (&lines)[CHUNK][ROWS / 4 + 1], int columns, Cell cell) {
#pragma unroll
  for (int left = 0; left < CHUNK; left += 8) {
    const int k = left + threadIdx.x % 8;
    if (k >= columns) break;
#pragma unroll
    for (int top = 0; top < ROWS; top += BLOCK / 8) {
      const int row = top + threadIdx.x / 8;
      lines[k][row / 4].at[row % 4] = cell(row, k);
    }
  }
}

// Add to `score` the products of the own rows, given by `own(row, column)`, and the n `others` from
// `first` on. The whole block must call this, and `is_first` the first time.
template <class Cell>
__device__ inline void multiply(float (&score)[EACH][EACH], Cell own, const float* others,
                                index_t first, index_t n, int width, bool is_first) {
  __shared__ Tiles tiles;
  const int last = (int)lesser(n - first, OTHERS) - 1;
  others += first * width;
  for (int left = 0; left < width; left += CHUNK) {
    const int columns = (int)lesser(CHUNK, width - left);
    __syncthreads();  // the last tiles have been read
    if (is_first || width > CHUNK)
      stage<OWN>(tiles.own, columns, [&](int row, int k) { return own(row, left + k); });
    stage<OTHERS>(tiles.others, columns, [&](int row, int k) {
      return others[(row < last ? row : last) * width + left + k];
    });
    __syncthreads();  // these have been written
#pragma unroll 4
    for (int k = 0; k < columns; ++k) {
      const Four x[2] = {tiles.own[k][own_place(0) / 4], tiles.own[k][own_place(4) / 4]};
      const Four y[2] = {tiles.others[k][other_place(0) / 4], tiles.others[k][other_place(4) / 4]};
#pragma unroll
      for (int q = 0; q < EACH; ++q) {
#pragma unroll
        for (int t = 0; t < EACH; ++t) score[q][t] = fmaf(x[q / 4].at[q % 4], y[t / 4].at[t % 4], score[q][t]);
      }
    }
  }
}

// For each query and bucket: the point with the least bound on its height, that bound, and a `limit`
// below which the bucket has no other. The grid's second axis makes more buckets.
extern "C" __global__ void __launch_bounds__(BLOCK, 3) fill_buckets(
    const float* rows /* n * width */, const float* floors /* n */, const float* halves /* n */,
    const index_t* label /* n */, index_t n, index_t width, double tiny,
    const index_t* queries /* count */, index_t count, int* winners /* count * buckets */,
    float* bests /* count * buckets */, float* limits /* count * buckets */, index_t buckets) {
  const auto query = [&](int place) { return queries[lesser((index_t)blockIdx.x * OWN + place, count - 1)]; };
  const auto own = [&](int row, int k) { return -2 * rows[query(row) * width + k]; };
  const float none = (float)infinity(), margin = (float)tiny;
  // A height is the raw value over the sum of two halves, which for Ward are 1 / (2 size).
  float own_floor[EACH], own_half[EACH], best[EACH], limit[EACH];
  int winner[EACH] = {};
#pragma unroll
  for (int q = 0; q < EACH; ++q) {
    own_floor[q] = floors[query(own_place(q))], own_half[q] = halves[query(own_place(q))];
    best[q] = limit[q] = none;
  }

  int seen = 0;
  for (index_t first = (index_t)blockIdx.y * OTHERS; first < n; first += (index_t)gridDim.y * OTHERS) {
    float score[EACH][EACH], half[EACH];
#pragma unroll
    for (int t = 0; t < EACH; ++t) {
      const index_t j = first + other_place(t);
      const float floor = j < n ? floors[j] : none;
      half[t] = j < n ? halves[j] : 1;
#pragma unroll
      for (int q = 0; q < EACH; ++q) score[q][t] = own_floor[q] + floor;
    }
    multiply(score, own, rows, first, n, (int)width, !seen++);
#pragma unroll
    for (int q = 0; q < EACH; ++q) {
      // Most tiles have nothing below the limit, which this finds without dividing.
      const float reach = fmaf(limit[q], own_half[q], margin);
      float least = none;
#pragma unroll
      for (int t = 0; t < EACH; ++t) least = fminf(least, fmaf(-limit[q], half[t], score[q][t]));
      if (!(least < reach)) continue;
#pragma unroll
      for (int t = 0; t < EACH; ++t) {
        if (!(fmaf(-limit[q], half[t], score[q][t]) < reach)) continue;
        const float value = fmaxf(score[q][t] - margin, 0) / (own_half[q] + half[t]);
        const index_t j = first + other_place(t);
        if (!(value < limit[q]) || label[j] == label[query(own_place(q))]) continue;
        limit[q] = fminf(limit[q], fmaxf(value, best[q]));
        if (value < best[q]) best[q] = value, winner[q] = (int)j;
      }
    }
    // Only a query's lowest limit will count, so its buckets share that now and then.
    if (seen % 32 && seen & (seen - 1)) continue;
#pragma unroll
    for (int q = 0; q < EACH; ++q) limit[q] = across_lanes(limit[q], Least(), BUCKETS);
  }
#pragma unroll
  for (int q = 0; q < EACH; ++q) {
    const index_t i = (index_t)blockIdx.x * OWN + own_place(q);
    const index_t at = i * buckets + blockIdx.y * BUCKETS + bucket();
    if (i < count) winners[at] = winner[q], bests[at] = best[q], limits[at] = limit[q];
  }
}

// A warp has one query, and lists the winners of its best buckets. It overwrites `bests`.
extern "C" __global__ void list_buckets(
    const int* winners /* count * buckets */, float* bests /* count * buckets */,
    const float* limits /* count * buckets */, index_t count, index_t buckets, double scale,
    index_t* candidates /* count * length */, index_t length, double* bound /* count */) {
  const index_t i = warp_number(), end = (i + 1) * buckets;
  if (i >= count) return;
  for (index_t place = 0; place <= length; ++place) {
    float least = (float)infinity();
    index_t found = i * buckets;
    for (index_t at = i * buckets + lane(); at < end; at += WARP) {
      if (bests[at] < least) least = bests[at], found = at;
      // What is left after the last place bounds the unlisted.
      if (place == length) least = fminf(least, limits[at]);
    }
    const float overall = across_lanes(least, Least());
    if (lane() != __ffs(__ballot_sync(EVERY_LANE, least == overall)) - 1) continue;
    // The factor covers the rounding of the halves, the division and the test before it.
    if (place == length) bound[i] = least * scale * (1 - 0x1p-18);
    else candidates[i * length + place] = winners[found], bests[found] = (float)infinity();
  }
}

// Each row's nearest centre, or -1 where float32 cannot tell. The `centres` have been shifted by
// `origin` and scaled by `unit`, and `floors` are their squared lengths less the share `error`.
extern "C" __global__ void __launch_bounds__(BLOCK, 3) screen_labels(
    TABLE, const double* origin /* d */, double unit,
    const float* centres /* k * d */, const float* floors /* k */, index_t k, double error, double tiny,
    index_t* labels /* n */, double* out /* 2 * outs */, index_t outs) {
  __shared__ float lengths[OWN][8];
  const index_t top = (index_t)blockIdx.x * OWN;
  const int last = (int)lesser(n - top, OWN) - 1;
  float best[EACH], second[EACH], squares[OWN / (BLOCK / 8)] = {};
  int winner[EACH] = {};
#pragma unroll
  for (int q = 0; q < EACH; ++q) best[q] = second[q] = (float)infinity();

  const Cells x = CELLS_OF_TABLE + top * d;
  for (index_t first = 0; first < k; first += OTHERS) {
    const auto own = [&](int row, int column) {
      const float value = (float)((x[(row < last ? row : last) * (int)d + column] - origin[column]) * unit);
      // The rows' squared lengths are summed as they are staged.
#pragma unroll
      for (int at = 0; at < OWN / (BLOCK / 8); ++at)
        if (!first && row / (BLOCK / 8) == at) squares[at] = fmaf(value, value, squares[at]);
      return -2 * value;
    };
    float score[EACH][EACH];
#pragma unroll
    for (int t = 0; t < EACH; ++t) {
      const float floor = first + other_place(t) < k ? floors[first + other_place(t)] : (float)infinity();
#pragma unroll
      for (int q = 0; q < EACH; ++q) score[q][t] = floor;
    }
    multiply(score, own, centres, first, k, (int)d, !first);
#pragma unroll
    for (int q = 0; q < EACH; ++q) {
#pragma unroll
      for (int t = 0; t < EACH; ++t) {
        second[q] = fminf(second[q], fmaxf(best[q], score[q][t]));
        if (score[q][t] < best[q]) best[q] = score[q][t], winner[q] = (int)first + other_place(t);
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
    if (bucket() == q) least = lowest, next = other, nearest = found;
  }
  const int row = own_place(bucket());
  if (bucket() >= EACH || row > last) return;
  float length = 0;
  for (int at = 0; at < 8; ++at) length += lengths[row][at];
  // Each of two scores is within `error` of the row's and its centre's squared lengths.
  const float doubt = 3 * (float)error * (length + floors[nearest]) + (float)tiny;
  labels[top + row] = least + doubt < next ? nearest : -1;
  if (outs) out[2 * (top + row) + 1] = larger(next + length * (1 - 2 * error) - tiny, 0) / unit / unit;
}
