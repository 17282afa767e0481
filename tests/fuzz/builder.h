#pragma once

#include <functional>
#include <string>

#include "tests/fuzz/array.h"
#include "tests/fuzz/choices.h"
#include "tests/fuzz/inputs.h"

namespace onepass::fuzz {

/// No value of a program has more elements.
constexpr int64_t kMostElements = 12000;

/// What an expression may mention besides its operands.
struct Arguments {
  Shape dims = {};
  Shape sizes = {};
  int64_t i = 0;
  int64_t j = 0;
  int64_t k = 0;
  int64_t n = 0;
  bool p = false;
  bool q = false;
  DType dtype = DType::Float32;
};

/// x, y and z may be numbers; a, b and c are the same as tensors, and `number` is the one that is not.
struct Operands {
  std::array<Operand, 3> xyz = {0, 0, 0};
  std::array<Tensor, 3> abc;
  Scalar number = 0;
};

/// An expression both as text and compiled, so that a printed program is the one that ran.
struct Code {
  const char* text;
  Tensor (*run)(const Operands& operands, const Arguments& arguments, Device device);
};
// clang-format off
#define CODE(...)                                                                                                   \
  Code{#__VA_ARGS__, [](const Operands& operands, const Arguments& arguments, [[maybe_unused]] Device device) {     \
    [[maybe_unused]] const auto& [x, y, z] = operands.xyz;                                                          \
    [[maybe_unused]] const auto& [a, b, c] = operands.abc;                                                          \
    [[maybe_unused]] const auto& [dims, sizes, i, j, k, n, p, q, dtype] = arguments;                                \
    [[maybe_unused]] const Scalar& number = operands.number;                                                        \
    return Tensor(__VA_ARGS__);                                                                                     \
  }}
// clang-format on

/// A tensor of the program, or a number in it.
struct Value {
  Array array;
  int step = -1;  ///< The one that makes it; none for a number.

  [[nodiscard]] const Array* operator->() const { return &array; }
};

struct Step {
  std::string text;
  std::function<Tensor(const Tensors& earlier, Device device)> run;
  /// It is realized at the end, in one call with the other outputs, and must then hold this.
  std::optional<Array> output = std::nullopt;
  bool lends_memory = false;  ///< Another step borrows its memory, so it is only read afterwards.
};
using Steps = std::vector<Step>;

/// Writes a program and works out its results, one move at a time.
class Builder {
 public:
  using Filter = absl::FunctionRef<bool(const Array&)>;

  /// With `random`, it fills in the recipe's numbers.
  static Steps build(Recipe& recipe, std::mt19937_64* random = nullptr);

  [[nodiscard]] Choices& choose() { return *choices_; }
  Value emit(Code code, const std::vector<Value>& operands, const Arguments& arguments, Array expected);
  void make_output(const Value& value) { steps_[value.step].output = value.array; }

  /// An earlier tensor that `filter` accepts, if there is one.
  std::optional<Value> find(Filter filter);
  Value any();
  /// One with at least one axis.
  Value any_with_axes();
  /// A tensor, earlier or new, that broadcasts with `x` or, if `within`, to its shape.
  Value partner(const Array& x, DType dtype, bool within = false);
  /// The same, or a number.
  Value operand(const Array& x, DType dtype, bool within = false);
  Value number(DType dtype);
  Value converted(const Value& x, DType dtype);
  /// `x`, cast if it is not a float already.
  Value floating(const Value& x);

  Value new_input();
  /// Perhaps strided or misaligned.
  Value new_input(const Shape& shape, DType dtype, std::optional<Data> data = std::nullopt);
  Value new_indices(const Shape& shape, int64_t size);

  DType any_dtype();
  Shape any_order(int64_t rank);
  /// Most often the axis that was chosen last, so that reductions can share a kernel.
  int64_t any_axis(const Array& x);

 private:
  Value record(Step step, Array expected);
  Value new_data(const std::vector<Real>& values, std::string call, const Shape& shape, DType dtype);

  struct Known {
    int64_t id;
    Value value;
    bool used = false;
  };

  std::optional<Choices> choices_;
  Steps steps_;
  std::vector<Known> values_;
  int64_t last_axis_from_end_ = 1;
};

// The moves.

void apply_elementwise(Builder& program);
void apply_identity(Builder& program);
void apply_chain(Builder& program);
void apply_cast(Builder& program);
void apply_where(Builder& program);
void apply_view(Builder& program);
void apply_scramble(Builder& program);
void apply_indexing(Builder& program);
void apply_assign(Builder& program);
void apply_operator(Builder& program);
void apply_mergeable(Builder& program);
void apply_update(Builder& program);
void apply_reducer(Builder& program);
void apply_product(Builder& program);
void apply_pairs(Builder& program);
void apply_weighted_product(Builder& program);
void apply_crossing(Builder& program);
void apply_scatter(Builder& program);
void apply_selection(Builder& program);

// What moves borrow from each other.

/// Any reduction of `x` over these axes, which it keeps.
Value emit_reduction(Builder& program, const Value& x, const Shape& axes);
/// Reductions or scans of `x` of any kind: an operator, sums that merge, or a user's.
void emit_fold(Builder& program, const Value& x);
Value emit_cat(Builder& program, const Value& x, const Value& y, int64_t axis);
void emit_gather(Builder& program, const Value& x, int64_t axis);

/// `model` on two values of one dtype.
Value emit_elementwise(Builder& program, Code code, Model model, const Value& x, const Value& y);

}  // namespace onepass::fuzz
