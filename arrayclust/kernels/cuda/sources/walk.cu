// Nearest clusters by a tree of boxes, which leaves few pairs of rows to be measured.
//
// The lowest nodes are the clusters' cores (see cpu/cores.py), and each higher node encloses 32. A
// warp has one query: its lanes bound the 32 children of a node, and it opens them nearest first.
//
// `nodes` has a line for each field and the levels end to end. High ends are stored negated, so that
// every field of a box is the least of its children's. Single points have no `starts` or shares.

#define CLUSTERS const double* columns /* stride * n */, index_t stride, index_t n, \
    const double* weight /* weights */, index_t weights, const index_t* starts /* edges */, index_t edges

// After these fields come the low ends, high ends and shares, each with a line for every column.
enum { OFFSET, SIZE, LOW_LABEL, HIGH_LABEL, ENDS };
constexpr int MOST_LEVELS = 7;
constexpr bool IS_GOWER = KIND == GOWER || KIND == PARTIAL_GOWER;

__device__ inline bool is_level(const Measure& m, index_t k) {
  return KIND == HAMMING || (IS_GOWER && m.table[m.width + k] < infinity());
}

// A thread has one cluster, and the grid's second axis splits the columns.
extern "C" __global__ void summarise(
    MEASURE, TERMS, CLUSTERS, double* nodes /* fields * total */, index_t fields, index_t total) {
  const Measure m = {width, table, number, undefined};
  const index_t c = thread_number();
  const bool is_alive = c < clusters && offset[c] < infinity();
  const index_t first = !is_alive ? 0 : edges ? starts[c] : c;
  const index_t end = !is_alive ? 0 : edges ? starts[c + 1] : c + 1;
  const auto set = [&](index_t field, double value) {
    if (c < clusters) nodes[field * total + c] = is_alive ? value : infinity();
  };
  if (c < clusters && !blockIdx.y)
    set(OFFSET, offset[c]), set(SIZE, size[c]), set(LOW_LABEL, label[c]), set(HIGH_LABEL, -label[c]);

  for (index_t k = blockIdx.y; k < width; k += gridDim.y) {
    const double* x = columns + k * n;
    const auto times = [&](index_t at, double sign) { return sign * x[at]; };
    double low = over_run(first, end, 1, infinity(), times, Least());
    double high = -over_run(first, end, -1, infinity(), times, Least());
    if (edges) {
      const bool by_level = is_level(m, k);
      // Rows are in spatial order, so the middle one usually has the commonest level.
      if (by_level && is_alive) low = high = x[(first + end) / 2];
      const auto sum = [&](auto term) { return over_run(first, end, low, 0, term, Fold{false}); };
      const auto held = [&](index_t at, double from) {
        return (by_level ? x[at] == from : x[at] >= from) ? weight[at] : 0.0;
      };
      const double inside = sum(held), all = sum([&](index_t at, double) { return weight[at]; });
      const double moment = sum([&](index_t at, double from) {
        return x[at] >= from ? weight[at] * (x[at] - from) : 0.0;
      });
      if (inside > 0 && !by_level && !(KIND == MINKOWSKI && number < 1)) {
        // The interval covers the mean's rounding.
        const double mean = low + moment / inside, error = 0x1p-19 * (high - low) + 0x1p-51 * fabs(mean);
        low = larger(low, mean - error), high = smaller(high, mean + error);
      }
      set(ENDS + 2 * width + k, inside > 0 ? inside / all : 0);
    }
    // A column with no values bounds nothing.
    set(ENDS + k, low <= high ? low : -infinity());
    set(ENDS + width + k, low <= high ? -high : -infinity());
  }
}

// Makes the level after the `count` nodes from `first` on. A warp has one box.
extern "C" __global__ void enclose(
    double* nodes /* fields * total */, index_t fields, index_t total, index_t first, index_t count) {
  if (warp_number() * WARP >= count) return;
  for (index_t field = blockIdx.y; field < fields; field += gridDim.y) {
    double* line = nodes + field * total + first;
    const double least = across_lanes(line[lesser(thread_number(), count - 1)], Least());
    if (!lane()) line[count + warp_number()] = least;
  }
}

// Orders bounds by their leading bits, which rounds them down, and leaves room for a lane's number.
__device__ inline int key_of(double bound) { return bound > 0 ? __double2hiint(bound) & -WARP : 0; }
constexpr int CLOSED = 0x7fffffff;

// A lower bound on the measure between the rows of two nodes.
__device__ inline double across_gaps(const Measure& m, const double* own, const double* other,
                                     index_t total, bool has_shares) {
  constexpr int PLAIN = IS_GOWER ? GOWER : KIND == HAMMING ? MANHATTAN : KIND;
  const index_t high = m.width * total;
  Sums sums = {};
#pragma unroll 4
  for (index_t k = 0; k < m.width; ++k) {
    const index_t at = (ENDS + k) * total;
    double gap = larger(larger(own[at] + other[at + high], other[at] + own[at + high]), 0);
    if (is_level(m, k)) gap = KIND == HAMMING ? gap > 0 : smaller(gap, m.table[m.width + k]);
    // Under the other measures, every row is inside its core.
    if ((IS_GOWER || KIND == HAMMING) && has_shares) gap *= own[at + 2 * high] * other[at + 2 * high];
    add<PLAIN>(sums, m, k, gap, 0, 0);
  }
  return finish<IS_GOWER ? GOWER : KIND>(sums, m);
}

// The raw value of two clusters, with their pairs of rows shared among the lanes. A maximum stops
// once it is beyond `limit`, and either stops when the `budget` of pairs is spent.
__device__ inline double raw_between(const Measure& m, Fold fold, double power, const double* columns,
                                     index_t n, const double* weight, const index_t* starts,
                                     index_t a, index_t b, double limit, index_t& budget) {
  const int rows_a = (int)(starts[a + 1] - starts[a]), rows_b = (int)(starts[b + 1] - starts[b]);
  const index_t pairs = (index_t)rows_a * rows_b;
  if (!fold.largest && pairs > budget) budget = -1;
  const int down = WARP / rows_b, along = WARP % rows_b;
  int i = lane() / rows_b, j = lane() % rows_b;
  double raw = 0;
  for (index_t done = 0; done < pairs && (budget -= WARP) >= 0; done += WARP) {
    if (i < rows_a) {
      const index_t x = starts[a] + i, y = starts[b] + j;
      const double value = between(m, columns + x, n, columns + y, n);
      raw = fold(raw, fold.largest ? value : raised(value, power) * (weight[x] * weight[y]));
    }
    if (fold.largest && __ballot_sync(EVERY_LANE, raw > limit)) return infinity();
    i += down, j += along;
    if (j >= rows_b) j -= rows_b, ++i;
  }
  return across_lanes(raw, fold);
}

// A query for clusters may measure `per_row` pairs for each of its rows, within `fewest` and `most`.
// If it needs more, its height is NaN: a single warp is too slow for it.
extern "C" __global__ void walk(
    MEASURE, TERMS, CLUSTERS, index_t largest, double power,
    const double* nodes /* fields * total */, index_t fields, index_t total, double shrink, double slack,
    index_t per_row, index_t fewest, index_t most,
    const index_t* queries /* count */, index_t* index /* count */, double* height /* count */, index_t count) {
  if (warp_number() >= count) return;
  const Measure m = {width, table, number, undefined};
  const index_t query = queries[warp_number()];
  Link link = LINK_OF(query);
  index_t budget = edges ? lesser(per_row * (starts[query + 1] - starts[query]), most) : 1LL << 62;
  if (budget < fewest) budget = fewest;
  double error = 0;
  for (index_t k = 0; PLANES == 2 && k < width; ++k)
    error += slack * columns[k * n + query] * columns[k * n + query];

  // For each level: where its nodes begin, and this lane's key among the open node's children.
  index_t begins[MOST_LEVELS + 1] = {0, clusters};
  int keys[MOST_LEVELS], top = 0;
  for (index_t nodes_here = clusters; nodes_here > WARP; ++top) {
    nodes_here = (nodes_here + WARP - 1) / WARP;
    begins[top + 2] = begins[top + 1] + nodes_here;
  }

  // `left` is the first of the 32 nodes in hand, counted within their level.
  index_t left = 0;
  bool is_new = true;
  for (int level = top; level <= top && budget >= 0;) {
    if (is_new) {
      const index_t node = begins[level] + left + lane();
      keys[level] = CLOSED, budget -= 3 * WARP, is_new = false;
      if (!edges && !level) {
        if (node < clusters) link.offer(node, between(m, columns + query, n, columns + node, n));
        link.agree();
      } else if (node < begins[level + 1] && nodes[OFFSET * total + node] < infinity()) {
        const double* box = nodes + node;
        double bound = raised(across_gaps(m, nodes + query, box, total, edges), power) * shrink - error;
        bound += link.own_offset + box[OFFSET * total];
        if (ward) bound *= ward_factor(link.own_size, box[SIZE * total]) * shrink;
        if (box[LOW_LABEL * total] != link.own_label || box[HIGH_LABEL * total] != -link.own_label)
          keys[level] = key_of(bound) | lane();
      }
    }
    const int key = across_lanes(keys[level], Least());
    if (key == CLOSED || (key & -WARP) > key_of(link.height)) {
      ++level, left = left / WARP & -WARP;
      continue;
    }
    const index_t j = left + key % WARP;
    if (lane() == key % WARP) keys[level] = CLOSED;
    if (level) {
      --level, left = j * WARP, is_new = true;
      continue;
    }
    // The same order from either end, so that both get the same sum.
    const index_t own_rows = starts[query + 1] - starts[query], rows = starts[j + 1] - starts[j];
    const bool in_order = own_rows < rows || (own_rows == rows && query < j);
    const double masses = mass[query] * mass[j], factor = ward ? ward_factor(link.own_size, size[j]) : 1;
    const double limit = (link.height / factor * (2 - shrink) - (link.own_offset + offset[j])) * masses;
    const double raw = raw_between(m, Fold{largest != 0}, power, columns, n, weight, starts,
                                   in_order ? query : j, in_order ? j : query, limit, budget);
    if (raw < infinity()) link.offer(j, raw / masses);
  }
  if (!lane()) index[warp_number()] = link.winner, height[warp_number()] = budget < 0 ? not_a_number() : link.height;
}
