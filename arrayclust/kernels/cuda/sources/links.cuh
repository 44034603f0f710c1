// `LinkageTerms` of operands.py, and a query's nearest cluster so far.

#define TERMS const index_t* label /* clusters */, const index_t* rank /* clusters */, \
    const double* offset /* clusters */, const double* mass /* clusters */, \
    const double* size /* clusters */, index_t clusters, index_t ward, index_t floored

#define LINK_OF(query) Link{label, rank, offset, size, ward != 0, floored != 0, \
    label[query], offset[query], size[query]}

__device__ inline double ward_factor(double a, double b) { return (2 * a * b) / (a + b); }

struct Link {
  const index_t *label, *rank;
  const double *offset, *size;
  bool ward, floored;
  index_t own_label;
  double own_offset, own_size, height = infinity();
  index_t winner = 0;

  // `raw` has been divided by the masses.
  __device__ void offer(index_t j, double raw) {
    double value = raw + (own_offset + offset[j]);
    if (ward) {
      // Reject far clusters, which are most of them, before the costly division.
      if (value * (2 * own_size * size[j]) > fabs(height) * (own_size + size[j]) * (1 + 1e-12)) return;
      value *= ward_factor(own_size, size[j]);
    }
    if (floored && value <= height) value = larger(value, larger(own_size, size[j]));
    if (value <= height && label[j] != own_label) keep(j, value);
  }

  __device__ void keep(index_t j, double value) {
    if (value < height || (value == height && rank[j] < rank[winner])) height = value, winner = j;
  }

  // Every lane of the warp takes the best link that any has.
  __device__ void agree() {
    for (int step = WARP / 2; step; step /= 2) {
      const index_t j = __shfl_xor_sync(EVERY_LANE, winner, step);
      keep(j, __shfl_xor_sync(EVERY_LANE, height, step));
    }
  }
};
