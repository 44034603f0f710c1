// The part of CUB that CuPy's reductions use to read their input.
namespace cub {
enum { BLOCK_LOAD_DIRECT };

template <class T, int THREADS, int EACH, int> struct BlockLoad {
  struct TempStorage {};
  BlockLoad(TempStorage&) {}

  template <class Source> void Load(Source source, T (&own)[EACH], int valid, T otherwise) {
    for (int j = 0, at = threadIdx.x * EACH; j < EACH; ++j, ++at) own[j] = at < valid ? T(source[at]) : otherwise;
  }
};
}  // namespace cub
