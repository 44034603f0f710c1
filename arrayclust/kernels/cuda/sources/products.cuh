// Two ways to multiply a block's own rows by many others, and keep the products in registers.
//
// In both, a thread has EACH own rows and SEEN of the others in each step. The threads that share an
// own row each see a `bucket` of the others, and SHARING of them are neighbouring lanes. A score is
// (floor + floor - 2 x.y) times SHARE, and starts as the first two terms. A multiprocessor has the
// registers for RESIDENT blocks.

constexpr int EACH = 8;

// In float32: 64 own rows by 128 others, through shared memory.
struct Singles {
  static constexpr int OWN = 64, OTHERS = 128, SEEN = 8, BUCKETS = OTHERS / SEEN, SHARING = BUCKETS;
  static constexpr int RESIDENT = 3;
  static constexpr float SHARE = 1;

  struct alignas(16) Four { float at[4]; };
  // The padding spreads the transposing writes over the banks.
  struct Tiles { Four own[CHUNK][OWN / 4 + 1], others[CHUNK][OTHERS / 4 + 1]; };

  __device__ static int bucket() { return threadIdx.x % BUCKETS; }
  // Where this thread's q-th own row and t-th other row are in their tiles.
  __device__ static int own_place(int q) { return threadIdx.x / BUCKETS * EACH + q; }
  __device__ static int other_place(int t) { return t / 4 * (OTHERS / 2) + bucket() * 4 + t % 4; }
  // The block's first other row in a step, and the thread's t-th.
  __device__ static int first(int step) { return (step * gridDim.y + blockIdx.y) * OTHERS; }
  __device__ static int other(int step, int t) { return first(step) + other_place(t); }

  // Fill a tile with `cell(row, column)`.
  template <int ROWS, class Cell>
  __device__ static void stage(Four (&lines)[CHUNK][ROWS / 4 + 1], int columns, Cell cell) {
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

  // Add the products of `own(place, column)` and a step's share of the n `others`. The whole block
  // must call this, for each step in turn.
  template <class Cell>
  __device__ static void add_products(float (&score)[EACH][SEEN], Cell own, const float* others,
                                      int step, index_t n, int width) {
    __shared__ Tiles tiles;
    const int last = (int)lesser(n - first(step), OTHERS) - 1;
    others += (index_t)first(step) * width;
    for (int left = 0; left < width; left += CHUNK) {
      const int columns = (int)lesser(CHUNK, width - left);
      __syncthreads();  // the last tiles have been read
      if (!step || width > CHUNK)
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
          for (int t = 0; t < SEEN; ++t) score[q][t] = fmaf(x[q / 4].at[q % 4], y[t / 4].at[t % 4], score[q][t]);
        }
      }
    }
  }

  // Finish the scores. `row_at(place)` is the number in `rows` of an own row.
  template <class Number>
  __device__ static void multiply(float (&score)[EACH][SEEN], const float* rows, Number row_at,
                                  const float* others, int step, index_t n, int words) {
    const auto own = [&](int place, int k) { return -2 * rows[row_at(place) * words + k]; };
    add_products(score, own, others, step, n, words);
  }
};

#ifdef __CUDA_ARCH__
// c += a b on tensor cores, for 16 rows by 8 others in 16 columns; a word holds two columns. Lane
// 4 g + p brings part p of rows g (`top`) and g + 8 (`low`) and of other g. It gets those two rows'
// products with others 2 p and 2 p + 1. Cards older than a T4 cannot compile this.
__device__ inline void tensor_product(float& top_0, float& top_1, float& low_0, float& low_1,
                                      const unsigned* top, const unsigned* low, const unsigned* other) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(top_0), "+f"(top_1), "+f"(low_0), "+f"(low_1)
      : "r"(top[0]), "r"(low[0]), "r"(top[1]), "r"(low[1]), "r"(other[0]), "r"(other[1]));
#else
#pragma unroll
  for (int k = 0; k < 2; ++k)
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+f"(top_0), "+f"(top_1), "+f"(low_0), "+f"(low_1)
                 : "r"(top[k]), "r"(low[k]), "r"(other[k]));
#endif
}
#endif

// In float16, on tensor cores: 128 own rows by 128 others, a quarter for each warp.
//
// The order of a product's terms is free, so a lane loads 8 neighbouring columns and uses them as its
// parts. That needs no shared memory and no barrier. Rows are a multiple of 32 columns, or 16 words.
struct Halves {
  static constexpr int OWN = 128, SEEN = 16, BUCKETS = 8, SHARING = 4, RESIDENT = 2;
  static constexpr float SHARE = 0.5f;

  struct alignas(16) Eight { unsigned word[4]; };

  __device__ static int part() { return threadIdx.x % 4; }
  __device__ static int line() { return lane() / 4; }
  __device__ static int side() { return threadIdx.x / WARP % 2; }
  __device__ static int bucket() { return 4 * side() + part(); }
  __device__ static int own_place(int q) { return threadIdx.x / (2 * WARP) * 64 + 8 * q + line(); }
  // Rows go to the buckets in turn, since a table's neighbouring rows are often alike.
  __device__ static int first(int step, int t = 0) { return ((step * SEEN + t) * gridDim.y + blockIdx.y) * BUCKETS; }
  __device__ static int other(int step, int t) { return first(step, t) + bucket(); }

  // As for `Singles`. The whole warp must call this.
  template <class Number>
  __device__ static void multiply(float (&score)[EACH][SEEN], const float* rows, Number row_at,
                                  const float* others, int step, index_t n, int words) {
    const int eights = words / 4;
    int row[EACH];
#pragma unroll
    for (int q = 0; q < EACH; ++q) row[q] = (int)row_at(own_place(q));
#pragma unroll 1
    for (int left = 0; left < eights; left += 4) {
      Eight x[EACH];
#pragma unroll
      for (int q = 0; q < EACH; ++q) {
        x[q] = ((const Eight*)rows)[(index_t)row[q] * eights + left + part()];
        // Both signs are turned, so that the products are subtracted.
#pragma unroll
        for (int k = 0; k < 4; ++k) x[q].word[k] ^= 0x80008000u;
      }
#pragma unroll
      for (int t = 0; t < SEEN; t += 2) {
        const int j = min(first(step, t + line() % 2) + 4 * side() + line() / 2, (int)n - 1);
        const Eight y = ((const Eight*)others)[(index_t)j * eights + left + part()];
#pragma unroll
        for (int k = 0; k < 4; k += 2) {
#pragma unroll
          for (int q = 0; q < EACH; q += 2)
            tensor_product(score[q][t], score[q][t + 1], score[q + 1][t], score[q + 1][t + 1],
                           x[q].word + k, x[q + 1].word + k, y.word + k);
        }
      }
    }
  }
};

// Start the scores from the floors. Beyond the n others they are infinite.
template <class Screen>
__device__ inline void start_scores(float (&score)[EACH][Screen::SEEN], const float (&own_floor)[EACH],
                                    const float* floors, int step, index_t n) {
#pragma unroll
  for (int t = 0; t < Screen::SEEN; ++t) {
    const int j = Screen::other(step, t);
    const float floor = j < (int)n ? Screen::SHARE * floors[j] : (float)infinity();
#pragma unroll
    for (int q = 0; q < EACH; ++q) score[q][t] = own_floor[q] + floor;
  }
}
