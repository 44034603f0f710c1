// The float32 matrix product that shortlists neighbours, fused with the selection. A thread keeps
// one query's products with a tile of rows in registers, and its list in order in `values`.

constexpr int WIDE = 32;  // rows in shared memory

__global__ void shortlist(
    const float* rows /* n * width */, const float* floors /* n */, index_t n, index_t width,
    const float* own /* width * count */, const index_t* queries /* count */, index_t count,
    const index_t* live /* 1 */,
    const index_t* label /* n */, const double* size /* n */, index_t ward, double tiny,
    index_t* candidates /* count * splits * length */, double* values /* count * splits * length */,
    index_t splits, index_t length) {
  // The padding keeps the transposing writes off one bank, and the lines aligned.
  alignas(16) __shared__ float tile[CHUNK][WIDE + 4];
  __shared__ float tile_floor[WIDE], tile_size[WIDE];
  __shared__ index_t tile_label[WIDE];
  if ((index_t)blockIdx.x * BLOCK >= *live) return;
  const index_t at = (index_t)blockIdx.x * BLOCK + threadIdx.x, i = lesser(at, count - 1);
  const index_t query = queries[i], own_label = label[query];
  const float own_floor = floors[query], own_size = (float)size[query];
  const index_t end = n * (blockIdx.y + 1) / splits, list = (i * splits + blockIdx.y) * length;
  // A spare thread takes nothing.
  float limit = at < count ? (float)infinity() : -(float)infinity();

  for (index_t first = n * blockIdx.y / splits; first < end; first += WIDE) {
    float score[WIDE] = {};
    for (index_t left = 0; left < width; left += CHUNK) {
      const int columns = (int)lesser(CHUNK, width - left);
      __syncthreads();  // the last tile has been read
      for (int cell = threadIdx.x; cell < WIDE * columns; cell += BLOCK) {
        const int k = cell % columns, t = cell / columns;
        tile[k][t] = rows[lesser(first + t, end - 1) * width + left + k];
      }
      if (threadIdx.x < WIDE) {
        const index_t j = lesser(first + threadIdx.x, end - 1);
        tile_floor[threadIdx.x] = first + threadIdx.x < end ? floors[j] : (float)infinity();
        tile_size[threadIdx.x] = (float)size[j], tile_label[threadIdx.x] = label[j];
      }
      __syncthreads();  // this one has been written
      for (int k = 0; k < columns; ++k) {
        const float x = own[(left + k) * count + i];
#pragma unroll
        for (int t = 0; t < WIDE; ++t) score[t] = fmaf(x, tile[k][t], score[t]);
      }
    }
#pragma unroll
    for (int t = 0; t < WIDE; ++t) {
      const float low = score[t] + (own_floor + tile_floor[t]);
      const float scaled = ward ? (low - (float)tiny) * own_size * (2 * tile_size[t]) : low - (float)tiny;
      if (!(scaled <= (ward ? limit * (own_size + tile_size[t]) : limit))) continue;
      if (tile_label[t] == own_label || first + t >= end) continue;
      const double value = fmax(low - tiny, 0.0) * (ward ? ward_factor(size[query], size[first + t]) : 1);
      index_t place = list + length - 1;
      if (!(value < values[place])) continue;
      for (; place > list && values[place - 1] > value; --place)
        values[place] = values[place - 1], candidates[place] = candidates[place - 1];
      values[place] = value, candidates[place] = first + t;
      // The test in float32 lets through a little more than the list will take.
      limit = (float)(values[list + length - 1] * (1 + 4e-6));
    }
  }
}
