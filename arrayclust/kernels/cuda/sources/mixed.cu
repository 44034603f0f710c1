// The EM pass of mixture.cu, for rows with categories and missing numbers.

#include "mixture.cu"

// `spread` to `pull` are the `Conditionals` of portable/mixed.py. For full covariances, a missing
// number's rank is its place among those of its row, from 1.
#define MIXED const double* codes /* categories * n */, index_t categories, \
    const double* levels /* fits * components * level_count */, index_t level_count, \
    const double* widths /* width */, index_t width, const double* spread /* fits * components * d */, \
    const double* relief /* fits * components * d */, const double* pull /* fits * components * d */, \
    const double* coupling /* fits * components * couplings */, index_t couplings, \
    const index_t* ranks /* ranked * n */, index_t ranked, \
    double* triangles /* fits * components * triangle * n */, index_t triangle
#define OF_MIXED columns, centre, codes, levels, widths, spread, relief, pull, coupling, ranks, triangles, \
    d, n, categories, level_count, triangle, full != 0

struct MixedRows {
  static constexpr bool HAS_HOLES = true;
  const double *columns, *centre, *codes, *levels, *widths, *spread, *relief, *pull, *coupling;
  const index_t* ranks;
  double* triangles;
  index_t d, n, categories, level_count, triangle;
  bool full;

  __device__ bool lacks(index_t a, index_t i) const { return isnan(columns[a * n + i]); }

  // A row has a symmetric matrix for each component. Its lines are those of the ranks, after a line 0
  // for the pulls. Once swept, line 0 has the conditional means, and the rest is minus the covariances.
  __device__ double& entry(index_t at, index_t r, index_t s, index_t i) const {
    const index_t low = lesser(r, s), high = r + s - low;
    return triangles[(at * triangle + high * (high + 1) / 2 + low) * n + i];
  }

  // The noise's log density over the cells that the row has.
  __device__ double with_noise(double noise, index_t i) const {
    for (index_t a = 0; a < d; ++a) noise += lacks(a, i) ? widths[a] : 0;
    for (index_t c = 0; c < categories; ++c) noise += isnan(codes[c * n + i]) ? widths[d + c] : 0;
    return noise;
  }

  // Works out the row's missing numbers, and gives `constant` with what they and the categories add.
  __device__ double completed(double constant, index_t at, index_t i) const {
    for (index_t c = 0; c < categories; ++c)
      if (const double code = codes[c * n + i]; !isnan(code)) constant += levels[at * level_count + (index_t)code];
    index_t holes = 0;
    for (index_t a = 0; a < d; ++a) {
      if (!lacks(a, i)) continue;
      constant += relief[at * d + a];
      if (full) set_line(at, a, ++holes, i);
    }
    for (index_t r = 1; r <= holes; ++r) constant -= log(swept(at, r, holes, i)) / 2;
    return constant;
  }

  __device__ void set_line(index_t at, index_t a, index_t rank, index_t i) const {
    const double* coupled = coupling + (at * d + a) * d;
    double pulled = pull[at * d + a];
    for (index_t b = 0, s = 0; b < d; ++b) {
      if (!lacks(b, i)) pulled -= coupled[b] * ((columns[b * n + i] - centre[at * d + b]) / spread[at * d + b]);
      else if (b <= a) entry(at, rank, ++s, i) = coupled[b];
    }
    entry(at, rank, 0, i) = pulled;
  }

  // Sweeps on line k (Goodnight 1979), and gives the pivot. A positive definite matrix takes any order.
  __device__ double swept(index_t at, index_t k, index_t holes, index_t i) const {
    const double pivot = entry(at, k, k, i), inverse = 1 / pivot;
    for (index_t r = 1; r <= holes; ++r) {
      const double factor = entry(at, r, k, i) * inverse;
      for (index_t s = 0; r != k && s <= r; ++s)
        if (s != k) entry(at, r, s, i) -= factor * entry(at, s, k, i);
    }
    for (index_t r = 0; r <= holes; ++r) entry(at, r, k, i) *= inverse;
    entry(at, k, k, i) = -inverse;
    return pivot;
  }

  // A number less its centre, or the conditional mean of that if it is missing.
  __device__ double filled(double diff, index_t at, index_t a, index_t i) const {
    if (!isnan(diff) || !lacks(a, i)) return diff;
    return spread[at * d + a] * (full ? entry(at, ranks[a * n + i], 0, i) : pull[at * d + a]);
  }

  // Of two missing numbers.
  __device__ double covariance(index_t at, index_t a, index_t b, index_t i) const {
    const double spreads = spread[at * d + a] * spread[at * d + b];
    if (!full) return a == b ? spreads : 0;
    return -spreads * entry(at, ranks[a * n + i], ranks[b * n + i], i);
  }
};

extern "C" __global__ void mixed_probabilities(MIXTURES, PROBABILITIES, MIXED) {
  share_out(MixedRows{OF_MIXED}, OF_MIXTURES, OF_PROBABILITIES);
}

extern "C" __global__ void mixed_moments(MIXTURES, MOMENTS, MIXED) {
  add_moments(MixedRows{OF_MIXED}, OF_MIXTURES, OF_MOMENTS);
}

// Counts the rows that have each level, and then those that lack each number. A thread has one
// component, one column and one split of the rows. No two columns share a level, and so no two
// threads a count.
extern "C" __global__ void count_levels(
    const double* columns /* width * n */, index_t width, index_t d, index_t n,
    const double* constant /* fits * components */, index_t fits, index_t components,
    const double* lines /* fits * each * n */, index_t each,
    double* counts /* fits * components * counted * splits */, index_t counted, index_t splits) {
  const index_t split = thread_number() % splits, a = thread_number() / splits % width;
  const index_t at = thread_number() / splits / width;
  if (at >= fits * components || constant[at] == -infinity()) return;
  const double* z = lines + (at / components * each + at % components) * n;
  for (index_t i = split; i < n; i += splits) {
    const double value = columns[a * n + i];
    if (isnan(value) != (a < d)) continue;
    counts[(at * counted + (a < d ? counted - d + a : (index_t)value)) * splits + split] += z[i];
  }
}
