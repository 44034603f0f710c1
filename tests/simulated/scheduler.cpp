// Runs a grid on one core: a block at a time, with a fiber for each of its threads.
#include <stdio.h>
#include <stdlib.h>

struct dim3 { unsigned x, y, z; };

extern "C" {
dim3 threadIdx, blockIdx, blockDim, gridDim;
void switch_fiber(void** save_stack, void* load_stack);
}

// Saves the registers that x86-64 functions must keep, and changes stack. swapcontext would do, but
// it makes a system call each time.
asm(".text\n.globl switch_fiber\n.hidden switch_fiber\nswitch_fiber:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");

// AS_ONE: one thread runs the whole of a loop over the grid. IN_TURN: each thread runs to its end.
// TOGETHER: threads meet at barriers. IN_STEP: all of a warp or block must meet at the same one.
enum Mode { AS_ONE, IN_TURN, TOGETHER, IN_STEP };
enum State { READY, AT_BLOCK_BARRIER, AT_WARP_BARRIER, DONE };
// An odd size keeps the stacks' tops out of each other's cache sets.
constexpr unsigned MOST_THREADS = 1024, WARP = 32, STACK = (32 << 10) + 320;

struct Fiber { void* stack; int state, line; };

alignas(64) static char stacks[MOST_THREADS][STACK];
static Fiber fibers[MOST_THREADS];
static void *home, **arguments;
static void (*kernel)(void**);

static void require(bool holds, const char* otherwise) {
  if (!holds) fprintf(stderr, "Simulated device: %s\n", otherwise), abort();
}

extern "C" void wait_at(int state, int line) {
  Fiber& own = fibers[threadIdx.x];
  own.state = state, own.line = line;
  switch_fiber(&own.stack, home);
}

static void run_thread() {
  kernel(arguments);
  wait_at(DONE, 0);
}

static unsigned in_order(unsigned turn, unsigned count, bool backwards) {
  return backwards ? count - 1 - turn : turn;
}

// Frees those of these threads that wait in this state, and says whether there were any.
static bool release(unsigned first, unsigned count, int state, bool in_step) {
  unsigned waiting = 0, alike = 0;
  for (Fiber* fiber = fibers + first; fiber < fibers + first + count; ++fiber) {
    if (fiber->state != state) continue;
    fiber->state = READY, ++waiting, alike += fiber->line == fibers[first].line;
  }
  require(!in_step || !waiting || alike == count, "threads wait at different barriers");
  return waiting;
}

static void run_block(unsigned threads, bool in_step, bool backwards) {
  for (unsigned t = 0; t < threads; ++t) {
    // As if `switch_fiber` had been called from the start of `run_thread`.
    void** top = (void**)(stacks[t] + STACK) - 2;
    *top = (void*)run_thread, fibers[t] = {top - 6, READY, 0};
  }
  const unsigned warps = (threads + WARP - 1) / WARP;
  do {
    for (unsigned warp = 0; warp < warps; ++warp) {
      const unsigned first = in_order(warp, warps, backwards) * WARP;
      const unsigned lanes = threads - first < WARP ? threads - first : WARP;
      do {
        for (unsigned lane = 0; lane < lanes; ++lane) {
          threadIdx.x = first + in_order(lane, lanes, backwards);
          if (fibers[threadIdx.x].state == READY) switch_fiber(&home, fibers[threadIdx.x].stack);
        }
      } while (release(first, lanes, AT_WARP_BARRIER, in_step));
    }
  } while (release(0, threads, AT_BLOCK_BARRIER, in_step));
}

extern "C" void run_grid(void (*function)(void**), int mode, int backwards, unsigned across,
                         unsigned down, unsigned threads, unsigned other_axes, void** given) {
  require(across && down && down <= 65535 && threads <= MOST_THREADS && other_axes == 1, "bad launch");
  kernel = function, arguments = given;
  if (mode == AS_ONE) across = down = threads = 1;
  gridDim = {across, down, 1}, blockDim = {threads, 1, 1};
  // CuPy leaves open which of several writes to a cell wins, so it is not NumPy's last that does.
  backwards = mode == IN_TURN || (mode == IN_STEP && backwards);
  for (unsigned turn = 0; turn < across * down; ++turn) {
    const unsigned block = in_order(turn, across * down, backwards);
    blockIdx = {block % across, block / across, 0};
    if (mode >= TOGETHER) run_block(threads, mode == IN_STEP, backwards);
    for (unsigned t = 0; mode < TOGETHER && t < threads; ++t)
      threadIdx.x = in_order(t, threads, backwards), kernel(arguments);
  }
}
