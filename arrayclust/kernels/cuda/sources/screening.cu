// Shortlists: matrix products in low precision, fused with picking each row's least.

// This file is compiled once for each precision, as KIND.
template <bool IN_HALF> struct Precision : Singles {};
template <> struct Precision<true> : Halves {};
using Screen = Precision<KIND == 1>;

// Put a point among a bucket's `depth` best, which are in order, in place of the worst.
__device__ inline void insert(float* bests, int* winners, int depth, float value, int point) {
  int at = depth - 1;
#pragma unroll 1
  for (; at && bests[at - 1] > value; --at) bests[at] = bests[at - 1], winners[at] = winners[at - 1];
  bests[at] = value, winners[at] = point;
}

// For each query and bucket: the `depth` points with the least bounds on their heights, those bounds,
// and a `limit` below which the bucket has no other. The grid's second axis makes more buckets. The
// bounds are times the screen's SHARE. To save registers, points and buckets are counted in 32 bits.
extern "C" __global__ void __launch_bounds__(BLOCK, Screen::RESIDENT) fill_buckets(
    const float* rows /* n * words */, const float* floors /* n */, const float* halves /* n */,
    const index_t* label /* n */, index_t n, index_t words, double tiny,
    const index_t* queries /* count */, index_t count, int* winners /* count * buckets * depth */,
    float* bests /* count * buckets * depth */, float* limits /* count * buckets */, index_t buckets,
    index_t depth) {
  constexpr int SEEN = Screen::SEEN;
  const index_t top = (index_t)blockIdx.x * Screen::OWN;
  const auto query = [&](int place) { return queries[lesser(top + place, count - 1)]; };
  const auto bucket_of = [&](int q) {
    return ((int)top + Screen::own_place(q)) * (int)buckets + (int)blockIdx.y * Screen::BUCKETS + Screen::bucket();
  };
  const float none = (float)infinity(), margin = (float)tiny;
  // A height is the raw value over the sum of two halves, which for Ward are 1 / (2 size).
  float own_floor[EACH], own_half[EACH], limit[EACH];
#pragma unroll
  for (int q = 0; q < EACH; ++q) {
    const index_t i = query(Screen::own_place(q));
    own_floor[q] = Screen::SHARE * floors[i], own_half[q] = halves[i];
    // A place beyond the last query has no bucket, and nothing is below its limit.
    const bool is_query = top + Screen::own_place(q) < count;
    limit[q] = is_query ? none : -1;
#pragma unroll 1
    for (int at = 0; is_query && at < depth; ++at)
      bests[bucket_of(q) * depth + at] = none, winners[bucket_of(q) * depth + at] = 0;
  }

  for (int step = 0; Screen::first(step) < n; ++step) {
    float score[EACH][SEEN], half[SEEN];
    start_scores<Screen>(score, own_floor, floors, step, n);
    Screen::multiply(score, rows, query, rows, step, n, (int)words);
#pragma unroll
    for (int t = 0; t < SEEN; ++t) half[t] = halves[min(Screen::other(step, t), (int)n - 1)];
#pragma unroll
    for (int q = 0; q < EACH; ++q) {
      // Most tiles have nothing below the limit, which this finds without dividing.
      const float reach = fmaf(limit[q], own_half[q], margin);
      float least = none;
#pragma unroll
      for (int t = 0; t < SEEN; ++t) least = fminf(least, fmaf(-limit[q], half[t], score[q][t]));
      if (!(least < reach)) continue;
      // The rest is rare, so it is one loop over the few that passed and not a copy for each.
      unsigned passed = 0;
#pragma unroll
      for (int t = 0; t < SEEN; ++t) passed |= fmaf(-limit[q], half[t], score[q][t]) < reach ? 1u << t : 0;
#pragma unroll 1
      for (; passed; passed &= passed - 1) {
        const int place = __ffs(passed) - 1;
        float raw = 0, other_half = 0;
#pragma unroll
        for (int t = 0; t < SEEN; ++t)
          if (t == place) raw = score[q][t], other_half = half[t];
        const float value = fmaxf(raw - margin, 0) / (own_half[q] + other_half);
        const int j = Screen::other(step, place), at = bucket_of(q) * (int)depth;
        if (!(value < limit[q]) || label[j] == label[query(Screen::own_place(q))]) continue;
        const float worst = bests[at + depth - 1];
        limit[q] = fminf(limit[q], fmaxf(value, worst));
        if (value < worst) insert(bests + at, winners + at, (int)depth, value, j);
      }
    }
    // Only a query's lowest limit will count, so its buckets share that now and then.
    if ((step + 1) % 32 && step & (step + 1)) continue;
#pragma unroll
    for (int q = 0; q < EACH; ++q) limit[q] = across_lanes(limit[q], Least(), Screen::SHARING);
  }
#pragma unroll
  for (int q = 0; q < EACH; ++q)
    if (top + Screen::own_place(q) < count) limits[bucket_of(q)] = limit[q];
}

// A warp has one query, and lists the best of its buckets' winners. It overwrites `bests`.
extern "C" __global__ void list_buckets(
    const int* winners /* count * buckets * depth */, float* bests /* count * buckets * depth */,
    const float* limits /* count * buckets */, index_t count, index_t buckets, index_t depth, double scale,
    index_t* candidates /* count * length */, index_t length, double* bound /* count */) {
  const index_t i = warp_number(), first = i * buckets * depth, end = first + buckets * depth;
  if (i >= count) return;
  for (index_t place = 0; place <= length; ++place) {
    float least = (float)infinity();
    index_t found = first;
    for (index_t at = first + lane(); at < end; at += WARP)
      if (bests[at] < least) least = bests[at], found = at;
    // What is left after the last place bounds the unlisted.
    for (index_t at = lane(); place == length && at < buckets; at += WARP)
      least = fminf(least, limits[i * buckets + at]);
    const float overall = across_lanes(least, Least());
    if (lane() != __ffs(__ballot_sync(EVERY_LANE, least == overall)) - 1) continue;
    // The factor covers the rounding of the halves, the division and the test before it.
    if (place == length) bound[i] = least * (scale / Screen::SHARE) * (1 - 0x1p-18);
    else candidates[i * length + place] = winners[found], bests[found] = (float)infinity();
  }
}
