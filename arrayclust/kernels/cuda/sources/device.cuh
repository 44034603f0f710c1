// What every kernel may use. Each source file is compiled with the .cuh files before it.
//
// A comment after a kernel's pointer gives its length, which the launcher checks. No kernel uses
// atomics, so the same call gives the same bits.

typedef long long index_t;

constexpr int BLOCK = 128, WARP = 32;  // threads
constexpr unsigned EVERY_LANE = 0xffffffffu;

// NVRTC has no <math.h>, and so no INFINITY or NAN.
__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000); }
__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }
__device__ inline index_t lesser(index_t a, index_t b) { return a < b ? a : b; }
// Where neither is NaN, these take half the instructions of fmin and fmax.
__device__ inline double smaller(double a, double b) { return a < b ? a : b; }
__device__ inline double larger(double a, double b) { return a > b ? a : b; }

__device__ inline int lane() { return threadIdx.x % WARP; }
// Along the grid's first axis.
__device__ inline index_t thread_number() { return (index_t)blockIdx.x * BLOCK + threadIdx.x; }
__device__ inline index_t warp_number() { return thread_number() / WARP; }

struct Least {
  // A NaN in `b` is passed over.
  template <class T> __device__ T operator()(T a, T b) const { return b < a ? b : a; }
};

// The larger of two values, or else their sum.
struct Fold {
  bool largest;
  __device__ double operator()(double a, double b) const { return largest ? larger(a, b) : a + b; }
};

// Gives each group of `lanes` neighbouring lanes its combined value.
template <class T, class Combine>
__device__ inline T across_lanes(T value, Combine combine, int lanes = WARP) {
  for (int step = lanes / 2; step; step /= 2)
    value = combine(value, __shfl_xor_sync(EVERY_LANE, value, step));
  return value;
}

// For each lane, `term(at, given)` combined over its own run from `first` to before `end`. The whole
// warp must call this, as it shares out the long runs.
template <class Term, class Combine>
__device__ inline double over_run(index_t first, index_t end, double given, double none, Term term,
                                  Combine combine) {
  const bool is_long = end - first > WARP;
  double result = none;
  for (index_t at = first; !is_long && at < end; ++at) result = combine(result, term(at, given));
  for (unsigned left = __ballot_sync(EVERY_LANE, is_long); left; left &= left - 1) {
    const int whose = __ffs(left) - 1;
    const index_t start = __shfl_sync(EVERY_LANE, first, whose);
    const index_t stop = __shfl_sync(EVERY_LANE, end, whose);
    const double theirs = __shfl_sync(EVERY_LANE, given, whose);
    double part = none;
#pragma unroll 8
    for (index_t at = start + lane(); at < stop; at += WARP) part = combine(part, term(at, theirs));
    part = across_lanes(part, combine);
    if (lane() == whose) result = part;
  }
  return result;
}
