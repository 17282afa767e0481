#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

namespace onepass {

/// The places over which an axis can be spread, in the order of its digits: neighbouring elements share a vector,
/// neighbouring vectors go to neighbouring lanes, and so on up to the trips of a loop.
enum class Level : uint8_t { Vector, Lane, Register, Warp, Cluster, Grid, Loop };
constexpr int kLevelCount = 7;

const char* name_of(Level level);

/// Says which thread and register holds each element: every axis is split into one digit per level.
///
/// The layout of a kernel has two axes, its rows and then the elements of a row. The rows' grid digit and the
/// elements' loop digit grow to cover the tensor, and whatever overhangs it is masked.
class RegisterLayout {
 public:
  struct Digit {
    int64_t extent;
    Level level;
    bool operator==(const Digit&) const = default;
  };

  /// One list of digits per axis; a level that is left out has extent 1.
  RegisterLayout(std::initializer_list<std::vector<Digit>> axes) : RegisterLayout(std::vector(axes)) {}
  explicit RegisterLayout(const std::vector<std::vector<Digit>>& axes);
  /// Reads what `str` writes, such as "[warp 4][vector 8, lane 32, register 4]".
  static RegisterLayout parse(const std::string& text);

  [[nodiscard]] int rank() const { return static_cast<int>(axes_.size()); }
  [[nodiscard]] int64_t extent(int axis, Level level) const { return axes_.at(axis)[static_cast<size_t>(level)]; }
  /// The distance along `axis` between neighbours at `level`: the product of the digits before it.
  [[nodiscard]] int64_t step(int axis, Level level) const;
  /// The number of elements that the digits of `axis` cover.
  [[nodiscard]] int64_t size(int axis) const { return step(axis, Level::Loop) * extent(axis, Level::Loop); }

  [[nodiscard]] RegisterLayout with(int axis, Level level, int64_t extent) const;
  [[nodiscard]] RegisterLayout without(int axis) const;

  [[nodiscard]] std::string str() const;
  bool operator==(const RegisterLayout&) const = default;

 private:
  std::vector<std::array<int64_t, kLevelCount>> axes_;
};

}  // namespace onepass
