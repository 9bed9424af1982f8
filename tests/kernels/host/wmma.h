// The CPU twin of nvcuda::wmma for 16 x 16 x 16 tiles, with the alignment rules of the CUDA programming guide.
// A real fragment's layout is opaque, so here lane i holds half of row i / 2 of the result.
#pragma once

#include <type_traits>

namespace lssdet::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };

template <typename Use, int M, int N, int K, typename T, typename Layout = void>
struct fragment {
  const T* source;
  int pitch;

  float at(int row, int column) const {
    return std::is_same_v<Layout, row_major> ? source[row * pitch + column] : source[column * pitch + row];
  }
};

template <>
struct fragment<accumulator, 16, 16, 16, float> {
  float values[8];
};
using Sum = fragment<accumulator, 16, 16, 16, float>;

inline int lane_row() { return threadIdx.x % 32 / 2; }
inline int lane_column() { return threadIdx.x % 2 * 8; }

template <typename T>
void check_alignment(const T* pointer, int pitch) {
  host::check(reinterpret_cast<uintptr_t>(pointer) % 32 == 0, "a wmma pointer is not aligned to 32 bytes");
  host::check(pitch * sizeof(T) % 16 == 0, "a wmma pitch is not a multiple of 16 bytes");
}

inline void fill_fragment(Sum& sum, float value) {
  for (float& element : sum.values) element = value;
}

template <typename Operand, typename T>
void load_matrix_sync(Operand& operand, const T* source, int pitch) {
  check_alignment(source, pitch);
  operand = {source, pitch};
}

template <typename A, typename B>
void mma_sync(Sum& out, const A& a, const B& b, const Sum& in) {
  out = in;
  for (int k = 0; k < 16; ++k) {
    for (int i = 0; i < 8; ++i) out.values[i] += a.at(lane_row(), k) * b.at(k, lane_column() + i);
  }
}

inline void store_matrix_sync(float* out, const Sum& sum, int pitch, layout_t) {
  check_alignment(out, pitch);
  for (int i = 0; i < 8; ++i) out[lane_row() * pitch + lane_column() + i] = sum.values[i];
}

}  // namespace lssdet::wmma
