// The algebra of indices, against plain integer arithmetic at every point.

#include "rewrite/kernel/index.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "rewrite/kernel/index_pattern.h"
#include "uop/build.h"

namespace onepass {
namespace {

/// The value of an index node at one row and position.
int64_t index_at(const UOp& u, int64_t row, int64_t position) {
  if (u.is(Op::Axis)) return u.arg<arg::Coordinate>().axis == kRows ? row : position;
  if (u.is(Op::Const)) return static_cast<int64_t>(u.arg<Bits>());
  if (u.is(Op::Affine)) {
    const auto& [strides, offset] = u.arg<arg::Strides>();
    int64_t total = offset;
    for (size_t i = 0; i < strides.size(); ++i) total += index_at(u.src(i), row, position) * strides[i];
    return total;
  }
  const auto [divisor, extent] = u.arg<arg::Digit>();
  const int64_t base = index_at(u.src(0), row, position);
  return u.is(Op::Clamp) ? std::clamp<int64_t>(base, 0, extent - 1) : base / divisor % extent;
}

using Table = std::vector<int64_t>;

/// Its value at every point, row by row.
Table tabulate(const Index& index, int64_t rows, int64_t length) {
  const UOp u = index.uop();
  Table values;
  for (int64_t i = 0; i < rows * length; ++i) values.push_back(index_at(u, i / length, i % length));
  return values;
}

Table first_integers(int64_t count) {
  Table values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// An index beside the values that it should have.
struct Tracked {
  Index index;
  Table values;

  template <class Function>
  [[nodiscard]] Tracked then(Index next, Function f) const {
    Table mapped = values;
    for (int64_t& value : mapped) value = f(value);
    return {std::move(next), std::move(mapped)};
  }

  [[nodiscard]] Tracked restride(const Dims& shape, const Dims& strides, int64_t offset = 0) const {
    return then(index.restride(shape, strides) + Index(offset), [&](int64_t flat) {
      int64_t total = offset;
      for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) total += flat % shape[axis] * strides[axis];
      return total;
    });
  }
};

/// Seeded indices over a small kernel.
class RandomIndices {
 public:
  explicit RandomIndices(unsigned seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  /// A shape with `size` elements, and now and then an axis of one.
  Dims shape_of(int64_t size) {
    Dims shape;
    while (size > 1 || shape.empty()) {
      int64_t extent = between(1, std::min<int64_t>(size, 8));
      while (size % extent != 0) ++extent;
      shape.push_back(extent);
      size /= extent;
    }
    return shape;
  }

  /// A reshape, a permutation and flips of `x`, which counts through [0, size).
  Tracked shuffled(const Tracked& x, int64_t size) {
    const Dims shape = shape_of(size);
    Table order = first_integers(std::ssize(shape));
    std::ranges::shuffle(order, random_);
    Dims strides(shape.size());
    int64_t offset = 0;
    int64_t step = 1;
    for (const int64_t axis : order) {
      const bool flipped = between(0, 3) == 0;
      strides[axis] = flipped ? -step : step;
      offset += flipped ? step * (shape[axis] - 1) : 0;
      step *= shape[axis];
    }
    return x.restride(shape, strides, offset);
  }

  /// Any expression that is never negative.
  Tracked expression(int64_t rows, int64_t length, int depth) {
    if (depth == 0) {
      const Tracked flat = {Index(), first_integers(rows * length)};
      if (between(0, 1) == 0) return flat.then(Index::axis(kRows, rows), [&](int64_t i) { return i / length; });
      return flat.then(Index::axis(kElements, length), [&](int64_t i) { return i % length; });
    }
    const Tracked x = expression(rows, length, depth - 1);
    const int64_t top = std::ranges::max(x.values);
    const int64_t n = between(1, 12);
    switch (between(0, 6)) {
      case 0: return x.then(x.index + Index(n), [&](int64_t v) { return v + n; });
      case 1: return x.then(x.index * -1 + Index(top), [&](int64_t v) { return top - v; });
      case 2: return x.then(x.index.divide(n).first, [&](int64_t v) { return v / n; });
      case 3: return x.then(x.index.divide(n).second, [&](int64_t v) { return v % n; });
      case 4: {
        const int64_t size = ceil_div(top + 1, n) * n;
        return shuffled(x, size);
      }
      default: {
        Tracked y = expression(rows, length, depth - 1);
        for (size_t i = 0; i < y.values.size(); ++i) y.values[i] += x.values[i] * n;
        return {x.index * n + y.index, y.values};
      }
    }
  }

 private:
  std::mt19937 random_;
};

TEST_CASE("index: sums, products, divisions and views have the right values, within their bounds") {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    const Sharing sharing;
    RandomIndices random(seed);
    const int64_t rows = random.between(1, 6);
    const int64_t length = random.between(1, 24);
    const Tracked x = random.expression(rows, length, 1 + static_cast<int>(seed % 4));
    REQUIRE(tabulate(x.index, rows, length) == x.values);
    REQUIRE(x.index.min() <= std::ranges::min(x.values));
    REQUIRE(x.index.max() >= std::ranges::max(x.values));
    REQUIRE(Index(x.index.uop()).uop() == x.index.uop());
  }
}

TEST_CASE("index: a quotient and its remainder join again, and a reshape costs nothing") {
  const Sharing sharing;
  const Index flat = Index::axis(kRows, 10) * 21 + Index::axis(kElements, 21);
  for (int64_t divisor = 1; divisor <= 220; ++divisor) {
    CAPTURE(divisor);
    const auto [quotient, remainder] = flat.divide(divisor);
    CHECK((quotient * divisor + remainder).uop() == flat.uop());
  }
  CHECK(flat.restride({6, 1, 35}, {35, 0, 1}).uop() == flat.uop());
  CHECK(flat.restride({10, 21}, {1, 10}).restride({21, 10}, {1, 21}).uop() == flat.uop());
  CHECK((flat + flat * -1).terms().empty());
  CHECK(flat.span(kRows) == 10);
  CHECK(flat.span() == 210);
}

TEST_CASE("index: what claims to be a permutation is one, solve inverts it, and memory_order sorts it") {
  int permutations = 0;
  int others = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    const Sharing sharing;
    RandomIndices random(seed);
    const int64_t size = random.between(1, 6) * random.between(2, 12);
    const Index axis = Index::axis(kElements, size);
    Tracked x = random.shuffled({axis, first_integers(size)}, size);
    if (seed % 3 == 1) x = random.shuffled(x, size);
    if (seed % 3 == 2) x = random.expression(1, size, 3);
    REQUIRE((seed % 3 != 0 || x.index.is_permutation()));
    ++(x.index.is_permutation() ? permutations : others);
    if (!x.index.is_permutation()) continue;

    // Digits that it leaves out repeat each of its values equally often.
    const int64_t span = x.index.span();
    const int64_t repeats = size / span;
    for (int64_t value = 0; value < span; ++value) REQUIRE(std::ranges::count(x.values, value) * span == size);

    const Index solved = x.index.solve(size, Index::axis(kRows, span), Index::axis(kElements, repeats));
    Table positions = tabulate(solved, span, repeats);
    for (int64_t i = 0; i < size; ++i) REQUIRE(x.values.at(positions[i]) == i / repeats);
    std::ranges::sort(positions);
    REQUIRE(positions == first_integers(size));

    const Index address = x.index * 3 + Index::axis(kRows, 4) * 1000 + Index(7);
    REQUIRE(tabulate(address.memory_order(kElements), 1, size) == x.values);
  }
  CHECK(permutations > 400);
  CHECK(others > 100);
}

TEST_CASE("index: substituting the axes composes") {
  for (unsigned seed = 0; seed < 700; ++seed) {
    CAPTURE(seed);
    const Sharing sharing;
    RandomIndices random(seed);
    const int64_t rows = random.between(2, 6);
    const int64_t length = random.between(2, 18);
    const Tracked x = random.expression(rows, length, 3);
    const Tracked row = random.shuffled({Index::axis(kRows, rows), first_integers(rows)}, rows);
    const Tracked position = random.shuffled({Index::axis(kElements, length), first_integers(length)}, length);
    Table expected;
    for (const int64_t r : row.values) {
      for (const int64_t p : position.values) expected.push_back(x.values[r * length + p]);
    }
    const UOps composed = substitute_axes(UOps{x.index.uop()}, {row.index, position.index});
    REQUIRE(tabulate(Index(composed[0]), rows, length) == expected);
  }
}

TEST_CASE("index: a gathered value stays inside its axis") {
  const Sharing sharing;
  for (const auto& [value, inside] : {std::pair(-5, 0), {0, 0}, {7, 7}, {11, 11}, {12, 11}}) {
    const Index chosen = Index::clamped(ir::index(value), 12);
    CHECK(tabulate(chosen.restride({3, 4}, {1, 3}), 1, 1) == Table{inside / 4 + inside % 4 * 3});
    CHECK(chosen.min() == 0);
    CHECK(chosen.max() == 11);
    CHECK_FALSE(chosen.is_permutation());
  }
}

TEST_CASE("index: a pattern holds in every vector") {
  const Sharing sharing;
  constexpr int64_t kLength = 96;
  std::mt19937_64 random(5);
  const auto one_of = [&](std::initializer_list<int64_t> values) { return values.begin()[random() % values.size()]; };
  int found = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const Index shifted =
        Index::axis(kElements, kLength) + Index(one_of({0, 0, 2, 8})) + Index::axis(kRows, 4) * one_of({0, 1, 96});
    const UOp index = (shifted.digit(one_of({1, 2, 8}), one_of({2, 4, 6, 16})) * one_of({1, -1, 2, 10}) +
                       shifted.divide(one_of({2, 6, 16, 24})).first * one_of({0, 1, 4, 100}))
                          .uop();
    const Vectors vectors{kElements, static_cast<int>(one_of({2, 4, 8})), std::nullopt,
                          static_cast<int>(one_of({1, 2}))};
    const std::optional<IndexPattern> pattern = IndexPattern::of(index, vectors, Dependence({&index, 1}));
    found += pattern ? 1 : 0;
    bool holds = true;
    for (int64_t i = 0; pattern && i < 4 * kLength; ++i) {
      const auto [row, position] = std::pair(i / kLength, i % kLength);
      const int64_t base =
          index_at(index, row - row % vectors.rows, position - position % vectors.lanes) - pattern->offsets[0];
      const int64_t offset = pattern->offsets[row % vectors.rows * vectors.lanes + position % vectors.lanes];
      holds = holds && std::gcd(base, pattern->modulus) == pattern->modulus &&
              index_at(index, row, position) == base + offset && (pattern->modulus != 0 || base == 0);
    }
    CHECK_MESSAGE(holds, "trial ", trial);
  }
  CHECK(found > 100);
}

}  // namespace
}  // namespace onepass
