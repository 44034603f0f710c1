// The formulas of kernels/measures.py. A file is compiled once for each measure, as KIND.

// In the order of `FUSED_MEASURES`.
enum { SQUARES, CENTRE_SQUARES, MANHATTAN, CHEBYSHEV, MINKOWSKI, CANBERRA, HAMMING, JACCARD,
       GOWER, PARTIAL_GOWER, LOOKUP, PARTIAL_NORM, PARTIAL_ANGLE, ARC, UNSIGNED_SQUARES };

// The kinds of PARTIAL_ANGLE, which are its `number`.
constexpr double COSINE = 0, ABS_CORRELATION = 2;

// A mean has a second plane of columns: its rounding error.
constexpr int PLANES = KIND == CENTRE_SQUARES ? 2 : 1;
constexpr int TILE = 16, CHUNK = 32;  // rows and columns in shared memory

#define MEASURE index_t width, const double* table /* cells */, index_t cells, double number, double undefined

#define TABLE const double* wide /* wide_rows * d */, index_t wide_rows, \
    const float* narrow /* narrow_rows * d */, index_t narrow_rows, index_t n, index_t d

#define CELLS_OF_TABLE Cells{wide, narrow, narrow_rows > 0}

// A table of n rows in float64 or float32, whose cells are widened as they are read.
struct Cells {
  const double* wide;
  const float* narrow;
  bool is_narrow;
  index_t first = 0;

  __device__ double operator[](index_t at) const { return is_narrow ? narrow[first + at] : wide[first + at]; }
  __device__ Cells operator+(index_t by) const { return {wide, narrow, is_narrow, first + by}; }

  // `Squares` between the first d cells and a centre.
  __device__ double squares(const double* centre, index_t d) const {
    double sum = 0;
#pragma unroll 4
    for (index_t k = 0; k < d; ++k) {
      const double diff = (*this)[k] - centre[k];
      sum += diff * diff;
    }
    return sum;
  }
};

struct Measure {
  index_t width;
  const double* table;  // Gower's weights, caps and floors, one after the other; or the distances
  double number;        // the measure's one other number or flag, such as Minkowski's p
  double undefined;     // for rows with no column in common
};

// Only PARTIAL_ANGLE uses more than the first two.
struct Sums { double main, other, from_x, from_y, x, y, xx, yy; };

// `diff` is x - y, except for a box, where it is the least that this could be.
template <int AS = KIND>
__device__ inline void add(Sums& s, const Measure& m, index_t k, double diff, double x, double y) {
  const double size = fabs(diff);
  if (AS == SQUARES || AS == CENTRE_SQUARES || AS == ARC) s.main += diff * diff;
  if (AS == UNSIGNED_SQUARES) s.main += diff * diff, s.other += (x + y) * (x + y);
  if (AS == MANHATTAN || AS == JACCARD) s.main += size;
  if (AS == CHEBYSHEV) s.main = larger(s.main, size);
  if (AS == HAMMING) s.main += diff != 0;
  if (AS == JACCARD) s.other += larger(x, y);
  if (AS == CANBERRA && size > 0) s.main += size / (fabs(x) + fabs(y));
  if (AS == MINKOWSKI && size > 0) {
    // Relative to the largest diff so far, no power overflows.
    const double power = pow(fmin(size, s.other) / fmax(size, s.other), m.number);
    s.main = size > s.other ? s.main * power + 1 : s.main + power;
    s.other = fmax(size, s.other);
  }
  if (AS == PARTIAL_NORM && size == size) s.main += m.number ? size * size : size, s.other += 1;
  if (AS == PARTIAL_ANGLE && size == size) {
    if (m.number != COSINE && !s.other) s.from_x = x, s.from_y = y;
    x -= s.from_x, y -= s.from_y;
    s.other += 1, s.x += x, s.y += y, s.xx += x * x, s.yy += y * y, s.main += x * y;
  }
  if (AS == GOWER || (AS == PARTIAL_GOWER && x + y > m.table[2 * m.width + k])) {
    s.main += smaller(size, m.table[m.width + k]) * m.table[k];
    s.other += m.table[k];
  }
}

template <int AS = KIND>
__device__ inline double finish(const Sums& s, const Measure& m) {
  if (AS == MINKOWSKI) return s.other * pow(s.main, 1 / m.number);
  if (AS == HAMMING) return s.main / m.width;
  if (AS == JACCARD) return s.main / fmax(s.other, 1.0);
  if (AS == GOWER) return s.main / m.number;
  if (AS == PARTIAL_GOWER) return s.other > 0 ? s.main / s.other : m.undefined;
  if (AS == PARTIAL_NORM) return s.other > 0 ? s.main * (m.width / s.other) : m.undefined;
  if (AS == PARTIAL_ANGLE) {
    const double count = m.number != COSINE ? s.other : infinity();
    const double both = (s.xx - s.x * s.x / count) * (s.yy - s.y * s.y / count);
    const double cosine = (s.main - s.x * s.y / count) / sqrt(both);
    return both > 0 ? larger(2 - 2 * (m.number == ABS_CORRELATION ? fabs(cosine) : cosine), 0) : m.undefined;
  }
  if (AS == UNSIGNED_SQUARES) return smaller(s.main, s.other);
  if (AS == ARC) return asin(smaller(sqrt(s.main) / 2, 1)) * m.number;
  return s.main;
}

__device__ inline double raised(double value, double power) {
  return power == 1 ? value : power == 2 ? value * value : sqrt(value);
}

// The given distance between rows i and j, each with the start of its own distances.
__device__ inline double looked_up(const Measure& m, double i, double start_i, double j, double start_j) {
  return i == j ? 0 : fmax(m.table[(index_t)(i < j ? start_i + j : start_j + i)], 0.0) * m.number;
}

// The measure between two rows, whose columns lie these steps apart.
__device__ inline double between(const Measure& m, const double* x, index_t x_step, const double* y,
                                 index_t y_step) {
  if (KIND == LOOKUP) return looked_up(m, x[0], x[x_step], y[0], y[y_step]);
  Sums sums = {};
#pragma unroll 4
  for (index_t k = 0; k < m.width; ++k, x += x_step, y += y_step) {
    const double diff = *x - *y;
    add(sums, m, k, PLANES == 2 ? diff + (x[m.width * x_step] - y[m.width * y_step]) : diff, *x, *y);
  }
  return finish(sums, m);
}

// The measure from this thread's row, whose columns lie `step` apart, to TILE rows of `points` from
// `first` on, with row `last` standing in for those beyond it. The whole block must call this.
template <class Row>
__device__ inline void tile_values(const Measure& m, Row own, index_t step,
                                   const double* points, index_t first, index_t last,
                                   double (&value)[TILE]) {
  alignas(16) __shared__ double tile[PLANES][CHUNK][TILE];
  Sums sums[TILE] = {};
  for (index_t left = 0; left < m.width; left += CHUNK) {
    const int columns = (int)lesser(CHUNK, m.width - left), place = threadIdx.x % TILE;
    const double* row = points + lesser(first + place, last) * PLANES * m.width + left;
    __syncthreads();  // the last tile has been read
    for (int k = threadIdx.x / TILE; k < columns; k += BLOCK / TILE) {
      for (int plane = 0; plane < PLANES; ++plane) tile[plane][k][place] = row[plane * m.width + k];
    }
    __syncthreads();  // this one has been written
    for (int k = 0; KIND != LOOKUP && k < columns; ++k) {
      const double x = own[(left + k) * step];
      const double error = PLANES == 2 ? own[(m.width + left + k) * step] : 0;
#pragma unroll
      for (int t = 0; t < TILE; ++t) {
        const double y = tile[0][k][t];
        const double diff = PLANES == 2 ? (x - y) + (error - tile[PLANES - 1][k][t]) : x - y;
        add(sums[t], m, left + k, diff, x, y);
      }
    }
  }
#pragma unroll
  for (int t = 0; t < TILE; ++t) {
    value[t] = KIND == LOOKUP ? looked_up(m, own[0], own[step], tile[0][0][t], tile[0][1][t])
                              : finish(sums[t], m);
  }
}
