// The formulas of kernels/measures.py, for one row in each thread against a tile of rows in
// shared memory. Every source file is compiled with this one before it.
//
// A comment after a kernel's pointer gives its length, which the launcher checks.

typedef long long index_t;

// In the order of `FUSED_MEASURES` in kernels/measures.py.
enum { SQUARES, CENTRE_SQUARES, MANHATTAN, CHEBYSHEV, MINKOWSKI, CANBERRA, HAMMING, JACCARD,
       GOWER, PARTIAL_GOWER, LOOKUP };

constexpr int BLOCK = 128;  // threads
constexpr int TILE = 16;    // rows in shared memory
constexpr int CHUNK = 32;   // columns in shared memory

// NVRTC has no <math.h>, and so no INFINITY.
__device__ inline double infinity() { return exp(1000.0); }
__device__ inline index_t lesser(index_t a, index_t b) { return a < b ? a : b; }
// Where neither is NaN, these take half the instructions of fmin and fmax.
__device__ inline double smaller(double a, double b) { return a < b ? a : b; }
__device__ inline double larger(double a, double b) { return a > b ? a : b; }

struct Measure {
  index_t width;
  const double* table;  // Gower's weights, caps and floors, one after the other; or the distances
  double number;        // Minkowski's p, Gower's total weight, or the distances' factor
};

struct Sums { double main, other; };

// `diff` is x - y, except for a box, where it is the least that this could be.
template <int KIND>
__device__ inline void add(Sums& s, const Measure& m, index_t k, double diff, double x, double y) {
  const double size = fabs(diff);
  if (KIND == SQUARES || KIND == CENTRE_SQUARES) s.main += diff * diff;
  if (KIND == MANHATTAN || KIND == JACCARD) s.main += size;
  if (KIND == CHEBYSHEV) s.main = larger(s.main, size);
  if (KIND == HAMMING) s.main += diff != 0;
  if (KIND == JACCARD) s.other += larger(x, y);
  if (KIND == CANBERRA && size > 0) s.main += size / (fabs(x) + fabs(y));
  if (KIND == MINKOWSKI && size > 0) {
    // Relative to the largest diff so far, no power overflows.
    const double power = pow(fmin(size, s.other) / fmax(size, s.other), m.number);
    s.main = size > s.other ? s.main * power + 1 : s.main + power;
    s.other = fmax(size, s.other);
  }
  if (KIND == GOWER || (KIND == PARTIAL_GOWER && x + y > m.table[2 * m.width + k])) {
    s.main += smaller(size, m.table[m.width + k]) * m.table[k];
    s.other += m.table[k];
  }
}

template <int KIND>
__device__ inline double finish(const Sums& s, const Measure& m) {
  if (KIND == MINKOWSKI) return s.other * pow(s.main, 1 / m.number);
  if (KIND == HAMMING) return s.main / m.width;
  if (KIND == JACCARD) return s.main / fmax(s.other, 1.0);
  if (KIND == GOWER) return s.main / m.number;
  if (KIND == PARTIAL_GOWER) return s.main / s.other;
  return s.main;
}

// The measure from this thread's row, whose columns lie `step` apart, to TILE rows of `points` from
// `first` on, with row `last` standing in for those beyond it. The whole block must call this
// together. Without `is_new`, these are the rows of the last call.
template <int KIND>
__device__ inline void tile_values(const Measure& m, const double* own, index_t step,
                                   const double* points, index_t first, index_t last, bool is_new,
                                   double (&value)[TILE]) {
  constexpr int PLANES = KIND == CENTRE_SQUARES ? 2 : 1;
  __shared__ double tile[PLANES][CHUNK][TILE];
  Sums sums[TILE] = {};
  for (index_t left = 0; left < m.width; left += CHUNK) {
    const int columns = (int)lesser(CHUNK, m.width - left);
    if (is_new || m.width > CHUNK) {
      __syncthreads();  // the last tile has been read
      const int t = threadIdx.x % TILE;
      const double* row = points + lesser(first + t, last) * PLANES * m.width + left;
      for (int k = threadIdx.x / TILE; k < columns; k += BLOCK / TILE) {
        for (int plane = 0; plane < PLANES; ++plane) tile[plane][k][t] = row[plane * m.width + k];
      }
      __syncthreads();  // this one has been written
    }
    for (int k = 0; KIND != LOOKUP && k < columns; ++k) {
      const double x = own[(left + k) * step];
      const double error = PLANES == 2 ? own[(m.width + left + k) * step] : 0;
#pragma unroll
      for (int t = 0; t < TILE; ++t) {
        const double y = tile[0][k][t];
        const double diff = PLANES == 2 ? (x - y) + (error - tile[PLANES - 1][k][t]) : x - y;
        add<KIND>(sums[t], m, left + k, diff, x, y);
      }
    }
  }
#pragma unroll
  for (int t = 0; t < TILE; ++t) {
    value[t] = finish<KIND>(sums[t], m);
    if (KIND == LOOKUP && own[0] != tile[0][0][t]) {
      const double i = own[0], j = tile[0][0][t];
      const double at = i < j ? own[step] + j : tile[0][1][t] + i;
      value[t] = fmax(m.table[(index_t)at], 0.0) * m.number;
    }
  }
}

__device__ inline double ward_factor(double a, double b) { return (2 * a * b) / (a + b); }
