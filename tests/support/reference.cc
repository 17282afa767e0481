#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <random>

namespace onepass::testing {
namespace {

using Slice = std::vector<double>;

template <class Term>
double sum_of(const Slice& x, Term term) {
  double total = 0;
  for (const double value : x) total += term(value);
  return total;
}

double length(const Slice& x) { return static_cast<double>(x.size()); }
double sum(const Slice& x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double mean(const Slice& x) { return sum(x) / length(x); }
double nonzero(const Slice& x) {
  return sum_of(x, [](double v) { return v != 0 ? 1 : 0; });
}

/// The position of the first NaN, else of the first greatest `sign * value`.
size_t extreme(const Slice& x, double sign) {
  size_t best = 0;
  for (size_t i = 1; i < x.size() && !std::isnan(x[best]); ++i) {
    if (std::isnan(x[i]) || sign * x[i] > sign * x[best]) best = i;
  }
  return best;
}
double amax(const Slice& x) { return x.at(extreme(x, 1)); }
double amin(const Slice& x) { return x.at(extreme(x, -1)); }

double variance(const Slice& x, double correction) {
  const double centre = mean(x);
  if (x.empty()) return NAN;
  return sum_of(x, [&](double v) { return (v - centre) * (v - centre); }) / std::max(0.0, length(x) - correction);
}

double log_sum_of_exp(const Slice& x, double shift) {
  return std::log(sum_of(x, [&](double v) { return std::exp(v - shift); }));
}

double logsumexp(const Slice& x) {
  const double shift = x.empty() || std::isinf(amax(x)) ? 0 : amax(x);
  return shift + log_sum_of_exp(x, shift);
}

void log_softmax(Slice& x) {
  if (x.empty()) return;
  const double shift = amax(x);
  const double log_total = log_sum_of_exp(x, shift);
  for (double& value : x) value = value - shift - log_total;
}

void softmax(Slice& x) {
  log_softmax(x);
  for (double& value : x) value = std::exp(value);
}

const std::map<std::string_view, double (*)(const Slice&)> kReductions = {
    {"sum", sum},
    {"mean", mean},
    {"amax", amax},
    {"amin", amin},
    {"prod", [](const Slice& x) { return std::accumulate(x.begin(), x.end(), 1.0, std::multiplies()); }},
    {"argmax", [](const Slice& x) { return static_cast<double>(extreme(x, 1)); }},
    {"argmin", [](const Slice& x) { return static_cast<double>(extreme(x, -1)); }},
    {"logsumexp", logsumexp},
    {"l1_norm", [](const Slice& x) { return sum_of(x, [](double v) { return std::abs(v); }); }},
    {"l2_norm", [](const Slice& x) { return std::sqrt(sum_of(x, [](double v) { return v * v; })); }},
    {"inf_norm", [](const Slice& x) { return std::max(std::abs(amax(x)), std::abs(amin(x))); }},
    {"all", [](const Slice& x) { return nonzero(x) == length(x) ? 1.0 : 0.0; }},
    {"any", [](const Slice& x) { return nonzero(x) > 0 ? 1.0 : 0.0; }},
    {"count_nonzero", nonzero},
};

const std::map<std::string_view, void (*)(Slice&)> kTransforms = {
    {"softmax", softmax},
    {"log_softmax", log_softmax},
    {"cumsum", [](Slice& x) { std::partial_sum(x.begin(), x.end(), x.begin()); }},
    {"cumprod", [](Slice& x) { std::partial_sum(x.begin(), x.end(), x.begin(), std::multiplies()); }},
};

/// Cuts an array into slices: element j of slice i is at starts[i] + steps[j].
struct Slicing {
  std::vector<int64_t> starts = {0};
  std::vector<int64_t> steps = {0};
  std::vector<int64_t> reduced_shape;

  Slicing(const std::vector<int64_t>& shape, const std::vector<int64_t>& axes, bool keepdim) {
    const int64_t rank = std::ssize(shape);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const bool reduced = std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0;
      const int64_t stride = std::accumulate(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());
      std::vector<int64_t> finer;
      for (const int64_t offset : reduced ? steps : starts) {
        for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * stride);
      }
      (reduced ? steps : starts) = std::move(finer);
      if (!reduced || keepdim) reduced_shape.push_back(reduced ? 1 : shape[axis]);
    }
  }
};

}  // namespace

std::vector<Array> reference(std::string_view name, const Array& x, const std::vector<int64_t>& axes, bool keepdim,
                             double correction) {
  if (name == "var_mean") {
    return {reference("var", x, axes, keepdim, correction)[0], reference("mean", x, axes, keepdim)[0]};
  }
  const Slicing slicing(x.shape, axes, keepdim);
  const auto transform = kTransforms.find(name);
  Array result = transform == kTransforms.end() ? Array{slicing.reduced_shape} : x;
  Slice slice(slicing.steps.size());
  for (const int64_t start : slicing.starts) {
    for (size_t j = 0; j < slice.size(); ++j) slice[j] = x.values[start + slicing.steps[j]];
    if (transform != kTransforms.end()) {
      transform->second(slice);
      for (size_t j = 0; j < slice.size(); ++j) result.values[start + slicing.steps[j]] = slice[j];
    } else if (name == "var" || name == "std") {
      result.values.push_back(name == "var" ? variance(slice, correction) : std::sqrt(variance(slice, correction)));
    } else {
      result.values.push_back(kReductions.at(name)(slice));
    }
  }
  return {result};
}

Array random_array(const std::vector<int64_t>& shape, unsigned seed, double mean, double deviation) {
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal(mean, deviation);
  Array x{shape, std::vector<double>(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()))};
  for (double& value : x.values) value = normal(generator);
  return x;
}

}  // namespace onepass::testing
