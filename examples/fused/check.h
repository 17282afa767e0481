#pragma once

#include <onepass/onepass.h>

#include <functional>
#include <string>

/// Makes inputs for a computation, and checks its results against float64 row by row. A row is the elements that meet
/// in one reduction or scan, whichever axes that takes.
namespace fused {

using onepass::DType;
using onepass::Shape;
using onepass::Tensors;

/// A right answer, and how far float32 arithmetic may stray from it. Rounding to the result's dtype comes on top.
struct Expected {
  double value;
  double slack = 0;
};

using Row = std::vector<double>;
/// One value for the whole row, or one for each of its elements.
using ExpectedRow = std::vector<Expected>;
/// From one row of each input, broadcast to full length, to that row of each result.
using Reference = std::function<std::vector<ExpectedRow>(const std::vector<Row>&)>;

enum class Values : uint8_t {
  Normal,   ///< For bool, a fair coin.
  NearOne,  ///< Such that a long product stays in range.
  Uniform,  ///< From [0, 1).
  Label,    ///< A position in the row. Such an input lacks the last axis.
};

struct Input {
  Shape shape;
  DType dtype;
  Values values = Values::Normal;

  [[nodiscard]] int64_t count() const;
  [[nodiscard]] int64_t bytes() const { return count() * size_of(dtype); }
};

/// A computation at one size.
struct Problem {
  std::vector<Input> inputs;  ///< The others broadcast to the first.
  Shape axes;                 ///< Those that a row runs along.
  std::function<Tensors(const Tensors&)> run;
  Reference reference;
};

/// The elements of `input`, the same for the same seed. Labels are less than `row_length`.
std::vector<std::byte> random_elements(const Input& input, int64_t row_length, uint32_t seed);

class Checker {
 public:
  /// Works out the answers for as many rows as make up `budget` elements, spread from the first row to the last, and
  /// for two at least. `inputs` are the addresses of the elements on the host.
  Checker(const Problem& problem, const std::vector<const std::byte*>& inputs, int64_t budget);

  /// Describes the first wrong value, or is empty if there is none.
  [[nodiscard]] std::string mismatch(const Tensors& results) const;

 private:
  struct Sample {
    int64_t row;
    std::vector<ExpectedRow> results;
  };

  Shape shape_;
  Shape axes_;
  std::vector<Sample> samples_;
};

/// Random inputs on a device, and a Checker of every row.
struct Trial {
  Tensors inputs;
  Checker checker;

  static Trial of(const Problem& problem, onepass::Device device);
};

}  // namespace fused
