#pragma once

#include "uop/program.h"

namespace onepass {

/// A box lands in shared memory as a panel of lines this long. Its vectors of 16 bytes are swizzled: vector v of line n
/// is at v ^ (n % 8). So a panel begins at a multiple of `kPanelAlignment` bytes.
constexpr int kLineBytes = 128;
constexpr int kPanelAlignment = 8 * kLineBytes;

/// An Op::TensorMap: a strided view of global memory, from which TMA copies boxes. A box is one line long on the first
/// axis, whose stride is 1; `lines` long on the second; and one element long on the others. Outside the view it is 0.
struct TensorMap {
  static constexpr int kMostAxes = 5;
  static constexpr int kMostLines = 256;
  /// In bytes, of the view's start and of its strides.
  static constexpr int kAlignment = 16;

  TensorMap(const UOp& u, const Program& program);

  int element_bytes;
  int lines;
  // The rest are numbers of the kernel's arguments, so one compiled kernel serves any view.
  int memory;
  int offset;
  std::vector<int> extents;
  std::vector<int> strides;  ///< From the second axis on.
};

}  // namespace onepass
