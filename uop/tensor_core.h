#pragma once

#include "uop/dtype.h"
#include "uop/layout.h"

namespace onepass {

/// One matrix instruction, which Op::Wmma stands for: sums += left * the transpose of right.
///
/// Each layout says how a warp or a warpgroup holds a matrix. The lanes count along its second axis first. A thread's
/// vector has the `vector` digit of the second axis first, then the `register` digit of the first, and then that of the
/// second. A warpgroup reads its right factor from shared memory, and may read its left one there.
struct TensorCore {
  DType factor;
  DType sum;
  RegisterLayout left;   ///< Rows by depth.
  RegisterLayout right;  ///< Columns by depth.
  RegisterLayout sums;   ///< Rows by columns.

  [[nodiscard]] int warps() const { return static_cast<int>(sums.extent(0, Level::Warp)); }
};

/// A warp's instruction, mma.sync. Null if none multiplies and sums these dtypes.
const TensorCore* find_tensor_core(DType factor, DType sum);
/// A warpgroup's, wgmma, with this many columns; or null.
const TensorCore* find_warpgroup_core(DType factor, DType sum, int64_t columns);

/// Op::Fragment, which is ldmatrix.x4, gives four square pieces, one after another in a thread's vector and each in
/// this layout. Row R of piece P is what lane 8 * P + R has loaded; or column R, if it transposes.
const RegisterLayout& fragment_piece();

/// How many elements of such a matrix one thread holds.
int lanes_in(const RegisterLayout& matrix);
/// The row and the column of the element that one of its threads has at place `held` of its vector.
std::array<int64_t, 2> place_in(const RegisterLayout& matrix, int thread, int held);

}  // namespace onepass
