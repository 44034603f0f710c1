// The part of CUB that CuPy's reductions use to combine a block's values, in its first thread.
namespace cub {
template <class T, int THREADS> struct BlockReduce {
  struct TempStorage { alignas(16) char bytes[THREADS * sizeof(T)]; };
  T* shared;
  BlockReduce(TempStorage& storage) : shared((T*)storage.bytes) {}

  template <int EACH, class Combine> T Reduce(T (&own)[EACH], Combine combine) {
    T result = own[0];
    for (int j = 1; j < EACH; ++j) result = combine(result, own[j]);
    shared[threadIdx.x] = result;
    __syncthreads();
    for (int t = 1; !threadIdx.x && t < THREADS; ++t) result = combine(result, shared[t]);
    return result;
  }
};
}  // namespace cub
