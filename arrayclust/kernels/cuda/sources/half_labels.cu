// K-means' labels from rows and centres in float16. Float64 decides among the centres left in doubt.

using Screen = Halves;
constexpr int BUCKETS = Screen::BUCKETS;

// For each row and bucket of centres: the best score, its centre, and the second best score.
extern "C" __global__ void __launch_bounds__(BLOCK, Screen::RESIDENT) best_centres(
    const float* rows /* n * words */, const float* row_floors /* n */, index_t n, index_t words,
    const float* centres /* k * words */, const float* floors /* k */, index_t k,
    int* winners /* n * 8 */, float* bests /* n * 8 */, float* seconds /* n * 8 */) {
  const index_t top = (index_t)blockIdx.x * Screen::OWN;
  const auto row_at = [&](int place) { return lesser(top + place, n - 1); };
  float own_floor[EACH], best[EACH], second[EACH];
  int winner[EACH] = {};
#pragma unroll
  for (int q = 0; q < EACH; ++q) {
    own_floor[q] = Screen::SHARE * row_floors[row_at(Screen::own_place(q))];
    best[q] = second[q] = (float)infinity();
  }
  for (int step = 0; Screen::first(step) < k; ++step) {
    float score[EACH][Screen::SEEN];
    start_scores<Screen>(score, own_floor, floors, step, k);
    Screen::multiply(score, rows, row_at, centres, step, k, (int)words);
#pragma unroll
    for (int t = 0; t < Screen::SEEN; ++t) {
#pragma unroll
      for (int q = 0; q < EACH; ++q) {
        const float value = score[q][t];
        second[q] = fminf(second[q], fmaxf(best[q], value));
        if (value < best[q]) best[q] = value, winner[q] = Screen::other(step, t);
      }
    }
  }
#pragma unroll
  for (int q = 0; q < EACH; ++q) {
    const index_t i = top + Screen::own_place(q), at = i * BUCKETS + Screen::bucket();
    if (i < n) winners[at] = winner[q], bests[at] = best[q], seconds[at] = second[q];
  }
}

// A lane has one bucket of a row. Its winner is a candidate if it may be the nearest centre, and is
// measured if there are several. If a bucket's second best may be the nearest, the label is -1.
// `low` and `high` turn a score into bounds on the squared distance, as `Rounding` says.
extern "C" __global__ void settle(
    TABLE, const float* row_slack /* n */, const double* centres /* k * d */, const float* slack /* k */,
    index_t k, const int* winners /* n * 8 */, const float* bests /* n * 8 */, const float* seconds /* n * 8 */,
    double low, double high, double tiny, index_t* labels /* n */, double* bounds /* 2 * n */) {
  const index_t i = lesser(thread_number() / BUCKETS, n - 1), at = i * BUCKETS + lane() % BUCKETS;
  const auto least = [](auto value) { return across_lanes(value, Least(), BUCKETS); };
  const auto votes = [](bool vote) {
    return __popc(__ballot_sync(EVERY_LANE, vote) >> (lane() / BUCKETS * BUCKETS) & ((1u << BUCKETS) - 1));
  };
  const int winner = winners[at];
  const double best = bests[at] / (double)Screen::SHARE, second = seconds[at] / (double)Screen::SHARE;
  const double most = (best + 2 * ((double)row_slack[i] + slack[winner]) + tiny) * high;
  // The nearest centre is within this reach. `smaller` turns a NaN into infinity.
  const double reach = least(smaller(most, infinity())), rest = (second - tiny) * low;
  double squares = (best - tiny) * low;
  const bool is_candidate = squares <= reach, is_crowded = votes(rest <= reach) > 0;
  const bool is_measured = votes(is_candidate) > 1 && !is_crowded;
  if (is_measured && is_candidate) squares = (CELLS_OF_TABLE + i * d).squares(centres + winner * d, d);

  const double nearest = least(is_candidate ? squares : infinity());
  const int label = least(is_candidate && squares == nearest ? winner : (int)k);
  const double next = least(is_candidate && winner == label ? rest : smaller(squares, rest));
  if (thread_number() != i * BUCKETS) return;
  labels[i] = is_crowded || label == k ? -1 : label;
  bounds[2 * i] = sqrt(is_measured ? nearest : reach), bounds[2 * i + 1] = sqrt(larger(next, 0));
}
