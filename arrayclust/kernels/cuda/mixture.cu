// The EM pass for many mixtures, one along the grid's second axis. For each tile of rows, a thread
// first takes a row for its probabilities, and then cells of the moments, adding the rows in order.

template <int LINES>
__global__ void mixture_pass(
    const double* x /* n * d */, index_t n, index_t d,
    const double* weight /* weights */, index_t weights,
    const double* centre /* fits * components * d */,
    const double* whiten /* fits * components * entries */, index_t entries, index_t full,
    const double* bias /* fits * components * d */, const double* constant /* fits * components */,
    const double* noise /* fits */, index_t fits, index_t components, double negligible,
    const index_t* first_factor /* pairs */, const index_t* second_factor /* pairs */, index_t pairs,
    double* out /* outs * out_width */, index_t outs, index_t out_width,
    double* sums /* blocks * fits * cells */, index_t blocks, index_t cells) {
  // The lines: d columns, ones, each component's probability, the noise's, loglik and classified.
  __shared__ double lines[LINES][BLOCK + 1];
  const index_t fit = blockIdx.y, z = d + 1, extra = z + components;
  const int t = threadIdx.x;
  centre += fit * components * d, bias += fit * components * d;
  whiten += fit * components * entries, constant += fit * components;
  sums += (blockIdx.x * fits + fit) * cells;
  index_t size = components;
  while (size && constant[size - 1] == -infinity()) --size;

  for (index_t top = (index_t)blockIdx.x * BLOCK; top < n; top += blocks * BLOCK) {
    __syncthreads();  // the last tile has been read
    for (index_t at = t; at < BLOCK * d; at += BLOCK)
      lines[at % d][at / d] = x[lesser(top + at / d, n - 1) * d + at % d];
    __syncthreads();  // the rows have been written
    const double w = top + t >= n ? 0 : weights ? weight[top + t] : 1;
    double largest = noise[fit], total = 0;
    for (index_t g = 0; g < size; ++g) {
      const double *c = centre + g * d, *matrix = whiten + g * entries;
      double squares = 0;
      for (index_t a = 0; a < d; ++a) {
        double white = -bias[g * d + a];
        for (index_t b = full ? 0 : a; b <= a; ++b)
          white = fma(lines[b][t] - c[b], matrix[full ? a * d + b : a], white);
        squares = fma(white, white, squares);
      }
      lines[z + g][t] = constant[g] - squares / 2;
      largest = fmax(largest, lines[z + g][t]);
    }
    for (index_t g = 0; g <= components; ++g) {
      const double relative = (g < size ? lines[z + g][t] : g < components ? -infinity() : noise[fit]) - largest;
      total += lines[z + g][t] = relative < negligible ? 0 : exp(relative);
    }
    const double density = largest + log(total);
    for (index_t g = 0; g <= components; ++g) {
      if (top + t < outs) out[(top + t) * out_width + g] = lines[z + g][t] / total;
      lines[z + g][t] *= w / total;
    }
    if (top + t < outs) out[(top + t) * out_width + components + 1] = density;
    lines[d][t] = 1, lines[extra + 1][t] = w * density, lines[extra + 2][t] = w * largest;
    __syncthreads();  // the probabilities have been written

    for (index_t cell = t; cell < size * pairs; cell += BLOCK) {
      const index_t g = cell / pairs, a = first_factor[cell % pairs], b = second_factor[cell % pairs];
      const double from_a = a < d ? centre[g * d + a] : 0, from_b = b < d ? centre[g * d + b] : 0;
      double sum = 0;
      for (int row = 0; row < BLOCK; ++row)
        sum = fma(lines[z + g][row] * (lines[a][row] - from_a), lines[b][row] - from_b, sum);
      sums[cell] += sum;
    }
    if (t >= BLOCK - 3) {
      double sum = 0;
      for (int row = 0; row < BLOCK; ++row) sum += lines[extra + t - (BLOCK - 3)][row];
      sums[cells - (BLOCK - t)] += sum;
    }
  }
}
