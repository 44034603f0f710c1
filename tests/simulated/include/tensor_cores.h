// PTX's mma.sync for 16 by 8 by 16 in float16, with the layout that its manual gives.
//
// Sums are as coarse as any card's are known to be (Fasi et al. 2021): four products and the sum so
// far are each cut off at the last place of the largest, and their sum is cut off again.
#pragma once

// The lanes' operands as floats. There are two sets, so that a product takes one barrier.
static float fragments[2][1024][12];
static bool fragment_set[1024];

inline float from_half(unsigned bits) {
  const float size = __builtin_bit_cast(float, (bits & 0x7fff) << 13) * 0x1p112f;
  // What a card does with subnormal operands is not specified.
  return size && size < 0x1p-14f ? NAN : bits & 0x8000 ? -size : size;
}

inline float with_four_products(float sum, const float* a, const float* b) {
  float terms[5] = {sum}, largest = fabsf(sum);
  for (int k = 0; k < 4; ++k) {
    terms[k + 1] = a[k] * b[k];
    if (!(fabsf(terms[k + 1]) <= largest)) largest = fabsf(terms[k + 1]);
  }
  if (!(largest > 0x1p-100f && largest < INFINITY)) return sum + terms[1] + terms[2] + terms[3] + terms[4];
  const float place = __builtin_bit_cast(float, __builtin_bit_cast(int, largest) & 0x7f800000) * 0x1p-23f;
  const float per_place = 1 / place;
  int total = 0;
  for (float term : terms) total += (int)(term * per_place);
  const int size = total < 0 ? -total : total, spare = size >> 24 ? 8 - __builtin_clz(size) : 0;
  return (total < 0 ? -place : place) * (size >> spare << spare);
}

inline void tensor_product(float& top_0, float& top_1, float& low_0, float& low_1, const unsigned* top,
                           const unsigned* low, const unsigned* other, int line = __builtin_LINE()) {
  auto& set = fragments[fragment_set[threadIdx.x] ^= 1];
  const unsigned* given[3] = {top, low, other};
  for (int at = 0; at < 12; ++at) set[threadIdx.x][at] = from_half(given[at / 4][at % 4 / 2] >> at % 2 * 16);
  wait_at(2, line);
  const auto* lanes = set + (threadIdx.x & ~31u);
  const int row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
  float* cells[4] = {&top_0, &top_1, &low_0, &low_1};
  for (int part = 0; part < 4; ++part) {
    for (int at = 0; at < 4; ++at) {
      const float *a = lanes[4 * row + part] + at / 2 * 4, *b = lanes[4 * (column + at % 2) + part] + 8;
      *cells[at] = with_four_products(*cells[at], a, b);
    }
  }
}
