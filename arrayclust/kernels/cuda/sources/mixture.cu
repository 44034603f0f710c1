// The EM pass for many mixtures: each row's probabilities, and then the moments under them.
//
// Between the two, each mixture has lines with a cell for each row: one for each component's
// weighted probability, and then the noise's, the log-likelihood and the classified one.
// Both steps are written once, for `PlainRows` and for the `MixedRows` of mixed.cu.

constexpr int EXTRA_LINES = 3;
constexpr int WHITENED = 8;  // columns at a time, in registers
constexpr int SIDE = 4;      // of the square of second moments that a warp sums

#define MIXTURES const double* columns /* d * n */, index_t d, index_t n, \
    const double* centre /* fits * components * d */, const double* constant /* fits * components */, \
    index_t fits, index_t components, index_t full
#define OF_MIXTURES columns, d, n, centre, constant, fits, components, full

#define PROBABILITIES const double* whiten /* fits * components * entries */, index_t entries, \
    const double* bias /* fits * components * d */, const double* noise /* fits */, double negligible, \
    const double* weight /* weights */, index_t weights, double* lines /* fits * each * n */, index_t each, \
    double* out /* outs * out_width */, index_t outs, index_t out_width
#define OF_PROBABILITIES whiten, entries, bias, noise, negligible, weight, weights, lines, each, out, outs, out_width

#define MOMENTS const double* lines /* fits * each * n */, index_t each, index_t squares, \
    double* sums /* splits * fits * each * cells */, index_t splits, index_t cells
#define OF_MOMENTS lines, each, squares, sums, splits, cells

// Below, `at` is a component's place among those of all mixtures, `a` and `b` are columns, and `i` is a row.

// Rows of numbers with none missing, which add nothing to the steps.
struct PlainRows {
  static constexpr bool HAS_HOLES = false;
  __device__ double with_noise(double noise, index_t) const { return noise; }
  __device__ double completed(double constant, index_t, index_t) const { return constant; }
  __device__ double filled(double diff, index_t, index_t, index_t) const { return diff; }
};

// The squared length of `whiten` (x - centre) - `bias`, where `diff_in` gives a column of x - centre.
template <class Diff>
__device__ inline double white_squares(Diff diff_in, int d, const double* whiten, const double* bias, bool full) {
  double squares = 0;
  for (int a = 0; !full && a < d; ++a) {
    const double white = fma(diff_in(a), whiten[a], -bias[a]);
    squares = fma(white, white, squares);
  }
  for (int top = 0; full && top < d; top += WHITENED) {
    double white[WHITENED] = {};
    const int count = (int)lesser(WHITENED, d - top);
    for (int b = 0; b < top + count; ++b) {
      const double diff = diff_in(b), *column = whiten + (index_t)top * d + b;
#pragma unroll
      for (int t = 0; t < WHITENED; ++t)
        if (t < count) white[t] = fma(diff, column[t * d], white[t]);
    }
#pragma unroll
    for (int t = 0; t < WHITENED; ++t)
      if (t < count) white[t] -= bias[top + t], squares = fma(white[t], white[t], squares);
  }
  return squares;
}

// A thread has one row, and the grid's second axis splits the mixtures.
template <class Rows> __device__ inline void share_out(const Rows& rows, MIXTURES, PROBABILITIES) {
  const index_t i = thread_number();
  for (index_t fit = blockIdx.y; i < n && fit < fits; fit += gridDim.y) {
    double* z = lines + fit * each * n + i;
    double largest = z[components * n] = rows.with_noise(noise[fit], i), total = 0;
    // A smaller mixture's padding is left out, also by `moments`.
    const auto is_present = [&](index_t g) { return g == components || constant[fit * components + g] != -infinity(); };
    for (index_t g = 0, at = fit * components; g < components; ++g, ++at) {
      if (!is_present(g)) continue;
      const double peak = rows.completed(constant[at], at, i);
      const auto diff_in = [&](int a) { return rows.filled(columns[a * n + i] - centre[at * d + a], at, a, i); };
      z[g * n] = peak - white_squares(diff_in, (int)d, whiten + at * entries, bias + at * d, full) / 2;
      largest = fmax(largest, z[g * n]);
    }
    for (index_t g = 0; g <= components; ++g) {
      if (!is_present(g)) continue;
      const double relative = z[g * n] - largest;
      total += z[g * n] = relative < negligible ? 0 : exp(relative);
    }
    const double w = weights ? weight[i] : 1, factor = w / total, density = largest + log(total);
    for (index_t g = 0; g <= components; ++g) {
      if (outs) out[i * out_width + g] = is_present(g) ? z[g * n] / total : 0;
      if (is_present(g)) z[g * n] *= factor;
    }
    if (outs) out[i * out_width + components + 1] = density;
    z[(components + 1) * n] = w * density, z[(components + 2) * n] = w * largest;
  }
}

// A warp has one line and one of the `squares` on or below the diagonal, and its lanes share a split
// of the rows. It adds to the line's cells: the count, and if there is room the two moments.
template <class Rows> __device__ inline void add_moments(const Rows& rows, MIXTURES, MOMENTS) {
  const index_t line = warp_number() % (fits * each), square = warp_number() / (fits * each);
  const index_t g = line % each, at = line / each * components + g;
  const bool has_moments = cells > 1 && g < components;
  if (square >= (has_moments ? squares : 1) || (g < components && constant[at] == -infinity())) return;
  index_t top = full ? 0 : square * SIDE, left = square * SIDE;
  while (left > top) top += SIDE, left -= top;

  index_t down[SIDE], across[SIDE];
  const double *down_cells[SIDE], *across_cells[SIDE];
  double from_down[SIDE], from_across[SIDE], count = 0, first[SIDE] = {}, second[SIDE][SIDE] = {};
#pragma unroll
  for (int s = 0; s < SIDE; ++s) {
    down[s] = lesser(top + s, d - 1), from_down[s] = has_moments ? centre[at * d + down[s]] : 0;
    across[s] = lesser(left + s, d - 1), from_across[s] = has_moments ? centre[at * d + across[s]] : 0;
    down_cells[s] = columns + down[s] * n, across_cells[s] = columns + across[s] * n;
  }
  for (index_t i = (index_t)blockIdx.y * WARP + lane(); i < n; i += splits * WARP) {
    const double z = lines[line * n + i];
    count += z;
    if (!has_moments) continue;
    double diffs[SIDE];
#pragma unroll
    for (int t = 0; t < SIDE; ++t) diffs[t] = rows.filled(across_cells[t][i] - from_across[t], at, across[t], i);
#pragma unroll
    for (int s = 0; s < SIDE; ++s) {
      const double weighted = z * rows.filled(down_cells[s][i] - from_down[s], at, down[s], i);
      first[s] += weighted;
#pragma unroll
      for (int t = 0; t < SIDE; ++t) {
        second[s][t] = fma(weighted, diffs[t], second[s][t]);
        if constexpr (Rows::HAS_HOLES)
          if (rows.lacks(down[s], i) && rows.lacks(across[t], i)) second[s][t] += z * rows.covariance(at, down[s], across[t], i);
      }
    }
  }

  double* cell = sums + (blockIdx.y * fits * each + line) * cells;
  const auto add_to = [&](index_t place, double value) {
    value = across_lanes(value, Fold{false});
    if (!lane()) cell[place] += value;
  };
  if (!square) add_to(0, count);
#pragma unroll
  for (int s = 0; s < SIDE; ++s) {
    const index_t a = top + s;
    if (!has_moments || a >= d) break;
    if (left == top) add_to(1 + a, first[s]);
    if (!full) add_to(1 + d + a, second[s][s]);
#pragma unroll
    for (int t = 0; t < SIDE; ++t) {
      const index_t b = left + t;
      if (!full || b > a) break;
      add_to(1 + d + a * d + b, second[s][t]);
      if (!lane()) cell[1 + d + b * d + a] = cell[1 + d + a * d + b];
    }
  }
}

extern "C" __global__ void probabilities(MIXTURES, PROBABILITIES) {
  share_out(PlainRows{}, OF_MIXTURES, OF_PROBABILITIES);
}

extern "C" __global__ void moments(MIXTURES, MOMENTS) {
  add_moments(PlainRows{}, OF_MIXTURES, OF_MOMENTS);
}
