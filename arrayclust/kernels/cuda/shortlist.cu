// The float32 matrix product that shortlists neighbours, fused with the selection. A thread keeps
// its queries' products with a tile of rows in registers, and their lists in order in `values`.

constexpr int WIDE = 32;  // rows in shared memory
// Queries for each thread. With one, reading shared memory would take longer than the arithmetic.
constexpr int OWN = 2;

__device__ inline void insert(double* values, index_t* candidates, index_t length, double value,
                              index_t candidate) {
  index_t place = length - 1;
  if (!(value < values[place])) return;
  for (; place > 0 && values[place - 1] > value; --place)
    values[place] = values[place - 1], candidates[place] = candidates[place - 1];
  values[place] = value, candidates[place] = candidate;
}

__global__ void shortlist(
    const float* rows /* n * width */, const float* floors /* n */, index_t n, index_t width,
    const float* own /* width * count */, const index_t* queries /* count */, index_t count,
    const index_t* live /* 1 */,
    const index_t* label /* n */, const double* size /* n */, index_t ward, double tiny,
    index_t* candidates /* count * splits * length */, double* values /* count * splits * length */,
    index_t splits, index_t length) {
  // The padding spreads the transposing writes over the banks, and keeps the lines aligned.
  alignas(16) __shared__ float tile[CHUNK][WIDE + 4], tile_floor[WIDE], tile_half[WIDE];
  const index_t leader = (index_t)blockIdx.x * BLOCK * OWN, end = n * (blockIdx.y + 1) / splits;
  if (leader >= *live) return;
  // Ward's factor is 1 / (half + half), where a cluster's half is 1 / (2 size).
  index_t i[OWN];
  float own_floor[OWN], own_half[OWN], limit[OWN];
#pragma unroll
  for (int q = 0; q < OWN; ++q) {
    const index_t at = leader + q * BLOCK + threadIdx.x;
    i[q] = lesser(at, count - 1);
    own_floor[q] = floors[queries[i[q]]], own_half[q] = ward ? 0.5f / (float)size[queries[i[q]]] : 0.5f;
    // A padding query gets a limit of -inf, so it lists no point.
    limit[q] = at < count ? (float)infinity() : -(float)infinity();
  }

  for (index_t first = n * blockIdx.y / splits; first < end; first += WIDE) {
    float score[OWN][WIDE] = {};
    for (index_t left = 0; left < width; left += CHUNK) {
      const int columns = (int)lesser(CHUNK, width - left), column = threadIdx.x % CHUNK;
      __syncthreads();  // the last tile has been read
      for (int t = threadIdx.x / CHUNK; column < columns && t < WIDE; t += BLOCK / CHUNK)
        tile[column][t] = rows[lesser(first + t, end - 1) * width + left + column];
      if (threadIdx.x < WIDE) {
        const index_t j = lesser(first + threadIdx.x, end - 1);
        tile_floor[threadIdx.x] = first + threadIdx.x < end ? floors[j] : (float)infinity();
        tile_half[threadIdx.x] = ward ? 0.5f / (float)size[j] : 0.5f;
      }
      __syncthreads();  // this one has been written
      const float* line = own + left * count;
#pragma unroll 4
      for (int k = 0; k < columns; ++k, line += count) {
#pragma unroll
        for (int q = 0; q < OWN; ++q) {
          const float x = line[i[q]];
#pragma unroll
          for (int t = 0; t < WIDE; ++t) score[q][t] = fmaf(x, tile[k][t], score[q][t]);
        }
      }
    }
#pragma unroll
    for (int q = 0; q < OWN; ++q) {
      // This test in float32 lets through a little more than the list will take.
      const float base = fmaf(limit[q], own_half[q], 2 * (float)tiny);
      unsigned near = 0;
#pragma unroll
      for (int t = 0; t < WIDE; ++t) {
        score[q][t] += own_floor[q] + tile_floor[t];
        if (score[q][t] <= fmaf(limit[q], tile_half[t], base)) near |= 1u << t;
      }
      if (!near) continue;
      // A copy, as registers cannot be indexed.
      float low[WIDE];
#pragma unroll
      for (int t = 0; t < WIDE; ++t) low[t] = score[q][t];
      const index_t query = queries[i[q]], list = (i[q] * splits + blockIdx.y) * length;
      for (int t = 0; near; ++t, near >>= 1) {
        const index_t j = first + t;
        if (!(near & 1) || j >= end || label[j] == label[query]) continue;
        const double value = fmax(low[t] - tiny, 0.0) * (ward ? ward_factor(size[query], size[j]) : 1);
        insert(values + list, candidates + list, length, value, j);
      }
      limit[q] = (float)(values[list + length - 1] * (1 + 4e-6) + tiny);
    }
  }
}
