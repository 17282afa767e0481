#pragma once

/// The matrices of Op::Wmma, which is PTX's mma.m16n8k16, and of Op::Fragment, which is ldmatrix.x4.
///
/// A warp holds a matrix in pieces of 8 x 8. Of each piece, lane L has two neighbours in row L / 4, from column
/// L % 4 * 2 on, and a thread's vector has those of one piece after another:
///
///     a: rows x depth       b: columns x depth       c: rows x columns
///        0 2                   0 1                      0
///        1 3                                            1
///
/// A Fragment has four pieces. Row R of piece P is what lane 8 * P + R has loaded; or column R, if it transposes.
namespace onepass::wmma {

constexpr int kPiece = 8;
constexpr int kRows = 16;
constexpr int kDepth = 16;

// What one thread holds of a, b and c.
constexpr int kLeftLanes = 8;
constexpr int kRightLanes = 4;
constexpr int kSumLanes = 4;

}  // namespace onepass::wmma
