// Runs CUDA C on the CPU: a fiber for each thread, and one block at a time.
//
// It shows wrong indices, missing barriers and results that depend on the threads' order. It shows
// nothing of a GPU's speed, rounding or memory ordering.
#pragma once
#include <math.h>
#include <ucontext.h>

#include <functional>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
#define __syncthreads() shim::wait_at(__LINE__)

struct dim3 { unsigned x = 0, y = 0; };
static dim3 threadIdx, blockIdx;

namespace shim {
constexpr int THREADS = 128, RETURNED = -1;
constexpr size_t STACK = 128 << 10;
enum { FINE, BARRIERS_DIFFER, ARGUMENTS_DIFFER };

static ucontext_t scheduler, fibers[THREADS];
static int waiting_at[THREADS];
static char stacks[THREADS][STACK];
static std::function<void()> body;

static void wait_at(int line) {
  waiting_at[threadIdx.x] = line;
  swapcontext(&fibers[threadIdx.x], &scheduler);
}

static void run_thread() {
  body();
  waiting_at[threadIdx.x] = RETURNED;
}

static int run_block(bool backwards) {
  for (int t = 0; t < THREADS; ++t) {
    getcontext(&fibers[t]);
    fibers[t].uc_stack = {stacks[t], 0, STACK}, fibers[t].uc_link = &scheduler;
    makecontext(&fibers[t], run_thread, 0);
  }
  do {
    for (int turn = 0; turn < THREADS; ++turn) {
      threadIdx.x = backwards ? THREADS - 1 - turn : turn;
      swapcontext(&scheduler, &fibers[threadIdx.x]);
    }
    for (int line : waiting_at)
      if (line != waiting_at[0]) return BARRIERS_DIFFER;
  } while (waiting_at[0] != RETURNED);
  return FINE;
}

template <class... A, size_t... I>
void call(void (*kernel)(A...), void** arguments, std::index_sequence<I...>) {
  kernel(*(A*)arguments[I]...);
}

// Like cuLaunchKernel, this takes pointers to the arguments, all of which have 8 bytes here.
template <class... A>
int launch(void (*kernel)(A...), unsigned across, unsigned down, bool backwards, void** arguments, size_t count) {
  if (count != sizeof...(A) || ((sizeof(A) != 8) || ...)) return ARGUMENTS_DIFFER;
  body = [&] { call(kernel, arguments, std::index_sequence_for<A...>{}); };
  for (unsigned turn = 0; turn < across * down; ++turn) {
    const unsigned block = backwards ? across * down - 1 - turn : turn;
    blockIdx = {block % across, block / across};
    if (int status = run_block(backwards)) return status;
  }
  return FINE;
}
}  // namespace shim

#define EXPORT(symbol, ...)                                                                       \
  extern "C" int symbol(unsigned across, unsigned down, int backwards, void** arguments, size_t count) { \
    return shim::launch(__VA_ARGS__, across, down, backwards, arguments, count);                  \
  }
