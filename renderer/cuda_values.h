#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include "uop/program.h"
#include "uop/walk.h"

namespace onepass {

/// The body of a CUDA kernel as it is written, and what each value is called in it.
///
/// A vector is a small array, and an operation on one is a loop over `i` that the compiler unrolls. A value with a
/// single use is printed where it is used.
class CudaValues {
 public:
  explicit CudaValues(const Program& program);

  [[nodiscard]] const std::string& body() const { return body_; }
  static const char* type(DType dtype);
  /// Whether a vector is held as 32-bit words, whose lanes are written with `set`.
  static bool is_packed(const UOp& u) {
    return u.dtype() != DType::Bool && size_of(u.dtype()) < 4 && u.size() * size_of(u.dtype()) >= 4;
  }

  template <class... Parts>
  void line(const Parts&... parts) {
    absl::StrAppend(&body_, std::string(2 * depth_, ' '), parts..., "\n");
  }
  void indent() { ++depth_; }
  void outdent() { --depth_; }

  /// Names a node `prefix` and a number; by default, as the kind of value that it is.
  std::string new_name(const UOp& u, const char* prefix = nullptr);
  /// Gives a node a variable of its own, and returns the statement that declares it as zeros.
  std::string declare(const UOp& u);
  /// Makes the value of a node `expression`, in which `$` stands for the lane.
  void define(const UOp& u, const std::string& expression);
  /// The same, printed at every use.
  void alias(const UOp& u, std::string expression) {
    (u.is(Op::Iota) ? inlined_ : names_).insert_or_assign(u, std::move(expression));
  }

  /// The name of a value that has a variable, or of a memory.
  [[nodiscard]] const std::string& name(const UOp& u) const { return names_.at(u); }
  /// One lane of a value.
  [[nodiscard]] std::string at(const UOp& u, const std::string& lane = "i") const;
  /// The pointer to the element `index`, a scalar.
  [[nodiscard]] std::string address(const UOp& memory, const UOp& index) const;
  /// "if (gate) ", unless it is always true.
  [[nodiscard]] std::string when(const UOp& gate) const;
  /// "EACH(lanes) ", for a vector.
  static std::string each(int64_t lanes) { return lanes == 1 ? "" : absl::StrCat("EACH(", lanes, ") "); }
  /// A statement for each `i` below `count`. A tensor core's tile has hundreds of vectors of two lanes, and the time to
  /// compile grows with the square of the number of loops, so those get none.
  static std::string repeated(int64_t count, const std::string& statement) {
    return count > 2 ? each(count) + statement : absl::StrCat(count == 2 ? "TWICE(" : "ONCE(", statement, ")");
  }
  /// The statement that sets one lane of a variable.
  [[nodiscard]] std::string assign(const UOp& u, const std::string& value, const std::string& lane = "i") const;

 private:
  struct Use {
    int count = 0;
    UOp user;
  };

  [[nodiscard]] bool prints_at_use(const UOp& u, const std::string& expression) const;

  UOpMap<Use> uses_;
  UOpMap<UOp> loop_of_;
  UOpMap<std::string> names_;
  UOpMap<std::string> inlined_;
  absl::flat_hash_map<std::string, int> name_counts_;
  std::string body_;
  size_t depth_ = 1;
};

}  // namespace onepass
