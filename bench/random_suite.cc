#include "bench/random_suite.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "ops/arguments.h"

namespace onepass::bench {
namespace {

constexpr size_t kWorkloads = 200;
constexpr double kFewestBytes = 64 << 20;
constexpr double kMostBytes = 256 << 20;
/// A longer product of the benchmark's factors underflows, and then any kernel that gives 0 would pass.
constexpr int64_t kLongestProduct = 1 << 18;

enum class Takes : uint8_t { Floats, Numbers, Anything };
enum class Along : uint8_t { OneAxis, OneAxisOrAll, AnyAxes };

struct Signature {
  const char* name;
  Takes takes;
  Along along;
  int64_t longest = INT64_MAX;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"sum", Takes::Anything, Along::AnyAxes},
    {"mean", Takes::Floats, Along::AnyAxes},
    {"prod", Takes::Floats, Along::OneAxis, kLongestProduct},
    {"amax", Takes::Numbers, Along::AnyAxes},
    {"amin", Takes::Numbers, Along::AnyAxes},
    {"argmax", Takes::Numbers, Along::OneAxisOrAll},
    {"argmin", Takes::Numbers, Along::OneAxisOrAll},
    {"var", Takes::Floats, Along::AnyAxes},
    {"std", Takes::Floats, Along::AnyAxes},
    {"var_mean", Takes::Floats, Along::AnyAxes},
    {"softmax", Takes::Floats, Along::OneAxis},
    {"log_softmax", Takes::Floats, Along::OneAxis},
    {"logsumexp", Takes::Floats, Along::AnyAxes},
    {"l1_norm", Takes::Floats, Along::AnyAxes},
    {"l2_norm", Takes::Floats, Along::AnyAxes},
    {"inf_norm", Takes::Floats, Along::AnyAxes},
    {"cumsum", Takes::Floats, Along::OneAxis},
    {"cumprod", Takes::Floats, Along::OneAxis, kLongestProduct},
    {"all", Takes::Anything, Along::AnyAxes},
    {"any", Takes::Anything, Along::AnyAxes},
    {"count_nonzero", Takes::Anything, Along::AnyAxes},
});

/// The standard fixes what its generators give, but not what its distributions make of that.
class Dice {
 public:
  explicit Dice(uint64_t seed) : generator_(seed) {}

  double uniform() { return static_cast<double>(generator_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform() < probability; }
  int64_t below(size_t bound) { return static_cast<int64_t>(generator_() % bound); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 generator_;
};

DType draw_dtype(Dice& dice, Takes takes) {
  using enum DType;
  if (takes == Takes::Anything && dice.chance(0.2)) return Bool;
  if (takes != Takes::Floats && dice.chance(0.25)) return dice.one_of({Int8, Int32, Int64});
  return dice.one_of({BFloat16, BFloat16, BFloat16, Float16, Float16, Float32, Float32, Float32, Float32, Float64});
}

/// About `wanted`, and at least 2: a power of two, a multiple of 64, or any number at all.
int64_t draw_size(Dice& dice, double wanted) {
  const double style = dice.uniform();
  if (style < 0.3) wanted = std::exp2(std::round(std::log2(wanted)));
  if (style > 0.75 && wanted > 64) wanted = 64 * std::round(wanted / 64);
  return std::max<int64_t>(2, std::llround(wanted));
}

/// The logarithm of the number of elements is cut at random places, so axes of every length meet in every order.
Shape draw_shape(Dice& dice, int rank, double element_bytes) {
  for (;;) {
    const double elements = kFewestBytes * std::pow(kMostBytes / kFewestBytes, dice.uniform()) / element_bytes;
    std::vector<double> cuts = {0, 1};
    while (std::ssize(cuts) <= rank) cuts.push_back(dice.uniform());
    std::ranges::sort(cuts);
    Shape shape;
    double bytes = element_bytes;
    for (int axis = 0; axis < rank; ++axis) {
      bytes *= shape.emplace_back(draw_size(dice, std::pow(elements, cuts[axis + 1] - cuts[axis])));
    }
    if (kFewestBytes <= bytes && bytes <= kMostBytes) return shape;
  }
}

nlohmann::json draw_dim(Dice& dice, Along along, int rank) {
  if (along == Along::OneAxisOrAll && dice.chance(0.1)) return nullptr;
  if (along != Along::AnyAxes || dice.chance(0.5)) return dice.below(rank);
  const int64_t subset = 1 + dice.below((size_t{1} << rank) - 1);
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    if ((subset >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

nlohmann::json random_suite(uint64_t seed, std::optional<DType> dtype) {
  Dice dice(seed);
  nlohmann::json entries = nlohmann::json::array();
  while (entries.size() < kWorkloads) {
    const Signature& op = kSignatures[entries.size() % kSignatures.size()];
    const DType type = dtype.value_or(draw_dtype(dice, op.takes));
    const int rank = dice.one_of({1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, 4, 4, 5});
    const Shape shape = draw_shape(dice, rank, size_of(type));
    const nlohmann::json dim = draw_dim(dice, op.along, rank);
    if (dim.is_number() && shape[dim] > op.longest) continue;
    entries.push_back({{"op", op.name}, {"shape", shape}, {"dtype", name_of(type)}, {"dim", dim}});
  }
  return entries;
}

}  // namespace onepass::bench
