// As much of CUDA C as CuPy's kernels and ours use. scheduler.cpp runs the threads.
#pragma once
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <initializer_list>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define warpSize 32
#define CUDART_NAN NAN
#define CUDART_NAN_F NAN
#define CUDART_INF INFINITY

struct dim3 { unsigned x, y, z; };

extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
void wait_at(int state, int line);
}

inline void __syncthreads(int line = __builtin_LINE()) { wait_at(1, line); }
inline void __syncwarp(unsigned = 0, int line = __builtin_LINE()) { wait_at(2, line); }

// What each thread shows its warp.
static unsigned long long shown[1024];

template <class T> T from_lane(T value, int lane, int line) {
  memcpy(&shown[threadIdx.x], &value, sizeof value);
  wait_at(2, line);
  if (lane >= 0 && lane < 32) memcpy(&value, &shown[(threadIdx.x & ~31u) + lane], sizeof value);
  wait_at(2, line);
  return value;
}

#define SHUFFLE(name, lane)                                                                 \
  template <class T> T name(unsigned, T value, int by, int = 32, int line = __builtin_LINE()) { \
    const int own = threadIdx.x % 32;                                                       \
    return from_lane(value, lane, line);                                                    \
  }
SHUFFLE(__shfl_sync, by % 32)
SHUFFLE(__shfl_up_sync, own - by)
SHUFFLE(__shfl_down_sync, own + by)
SHUFFLE(__shfl_xor_sync, own ^ by)

inline unsigned __ballot_sync(unsigned, bool vote, int line = __builtin_LINE()) {
  shown[threadIdx.x] = vote;
  wait_at(2, line);
  unsigned votes = 0;
  for (int lane = 0; lane < 32; ++lane) votes |= shown[(threadIdx.x & ~31u) + lane] << lane;
  wait_at(2, line);
  return votes;
}

inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline int __double2hiint(double value) { return __builtin_bit_cast(long long, value) >> 32; }

template <class A, class B, class T = std::common_type_t<A, B>> T min(A a, B b) {
  return (T)b < (T)a || a != a ? b : a;
}

template <class A, class B, class T = std::common_type_t<A, B>> T max(A a, B b) {
  return (T)b > (T)a || a != a ? b : a;
}

template <class T, class U> T atomicAdd(T* cell, U value) { return std::exchange(*cell, *cell + value); }

#include "tensor_cores.h"

// CuPy's headers name these, though no kernel here is complex.
template <class T> struct complex;
template <class T> T norm(const complex<T>&) { return 0; }

// As for cuLaunchKernel, `given` points at each argument.
template <class... A, size_t... I>
void call_kernel(void (*kernel)(A...), void** given, std::index_sequence<I...>) {
  kernel(*(A*)given[I]...);
}

template <class... A> void call_kernel(void (*kernel)(A...), void** given) {
  call_kernel(kernel, given, std::index_sequence_for<A...>{});
}
