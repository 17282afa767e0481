#pragma once

#include <absl/strings/str_cat.h>

#include "uop/program.h"
#include "uop/walk.h"

namespace onepass {

/// A definition that is printed ahead of a kernel if its name appears there, or in a later helper that is printed.
struct Helper {
  const char* name;
  const char* definition;
};

/// Those of `helpers`, and of `expression_helpers`, that `source` needs.
std::string definitions_for(const std::string& source, std::span<const Helper> helpers);

/// Prints a program in a dialect of C. A vector is a small array, and an operation on one is a loop over `i` that the
/// compiler unrolls. A value with a single use is printed where it is used.
class Printer {
 public:
  explicit Printer(const Program& program);
  virtual ~Printer() = default;

  std::string print();

 protected:
  [[nodiscard]] virtual std::span<const Helper> helpers() const = 0;
  [[nodiscard]] virtual std::string kernel(const std::string& body) const = 0;
  /// Prints a node if the dialect has a form of its own for it.
  virtual bool print_special(const UOp& u) = 0;
  /// The dialect's expression for an elementwise op, or "" for the common one.
  [[nodiscard]] virtual std::string special_expression(const UOp& u, std::span<const std::string> operands) const = 0;
  [[nodiscard]] virtual const char* type(DType dtype) const;
  /// Whether a vector is held as 32-bit words, whose lanes are written with `set`.
  [[nodiscard]] virtual bool is_packed(const UOp& /*u*/) const { return false; }

  template <class... Parts>
  void line(const Parts&... parts) {
    absl::StrAppend(&body_, std::string(2 * depth_, ' '), parts..., "\n");
  }
  /// Gives a node a variable of its own, and returns the statement that declares it as zeros.
  std::string declare(const UOp& u);
  /// Makes the value of a node `expression`, in which `$` stands for the lane.
  void define(const UOp& u, const std::string& expression);
  void alias(const UOp& u, std::string text) { names_.insert_or_assign(u, std::move(text)); }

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
  /// The statement that sets one lane of a variable.
  [[nodiscard]] std::string assign(const UOp& u, const std::string& value, const std::string& lane = "i") const;
  /// A parameter's declaration.
  [[nodiscard]] std::string parameter(const UOp& u) const;

  const Program& program_;

 private:
  struct Use {
    int count = 0;
    UOp user;
  };

  void print_node(const UOp& u);
  void print_access(const UOp& u);
  void close_loop(const UOp& end);
  std::string new_name(const UOp& u, const char* prefix = nullptr);
  [[nodiscard]] bool prints_at_use(const UOp& u, const std::string& expression) const;
  [[nodiscard]] std::string expression(const UOp& u) const;

  UOpMap<Use> uses_;
  UOpMap<UOp> loop_of_;
  UOpMap<std::string> names_;
  UOpMap<std::string> inlined_;
  absl::flat_hash_map<std::string, int> name_counts_;
  std::string body_;
  size_t depth_ = 1;
};

}  // namespace onepass
