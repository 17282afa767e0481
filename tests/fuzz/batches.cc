#include "tests/fuzz/batches.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <bit>
#include <random>

#include "tests/fuzz/inputs.h"

namespace onepass::fuzz {
namespace {

constexpr int64_t kMostInBatch = 100000;

/// Values that all items share. Sums of them are not exact.
Tensor shared(const Shape& shape, const Tensor& like) {
  const int64_t size = shape[0] * shape[1];
  return input(sample(Data::Normal, size, size, like.dtype()), shape, like.dtype(), like.device());
}

/// From `x` of [batch, tokens, length] to another such tensor. `n` is a small size.
struct Layer {
  const char* text;
  Tensor (*run)(const Tensor& x, int64_t n);
};
#define LAYER(...)                                                                                \
  Layer {                                                                                         \
#__VA_ARGS__, [](const Tensor& x, [[maybe_unused]] int64_t n) { return Tensor(__VA_ARGS__); } \
  }

Tensor attended(const Tensor& q, const Tensor& x) {
  return matmul(softmax(matmul(q, x.transpose(1, 2)) * 0.01, -1), x);
}

const std::vector<Layer> kLayers = {
    LAYER(softmax(x, -1)),
    LAYER(log_softmax(x, 1)),
    LAYER(layer_norm(x, {x.size(2)})),
    LAYER(x* rsqrt(mean(x* x, -1, true) + 1) * shared({1, x.size(2)}, x)),
    LAYER(x - logsumexp(x, -1, true)),
    LAYER(x / (var(x, {1, 2}, 0, true) + 1)),
    LAYER(sum(exp(x - amax(x, -1, true)) * x, -1, true)),
    LAYER(sum(x, 1, true)),
    LAYER(x - mean(x, 1, true) - mean(x, 2, true)),
    LAYER(sum(x.permute({1, 2, 0}), 1, true).permute({2, 0, 1})),
    LAYER(sum(x.unsqueeze(2) * shared({n, x.size(2)}, x), -1)),
    LAYER(cumsum(x, -1) / 16),
    LAYER(cumsum(x, 1) - sum(x, 1, true)),
    LAYER(matmul(x, shared({x.size(2), n}, x)) / 16),
    LAYER(matmul(x, shared({n, x.size(2)}, x).transpose(0, 1)) / 16 + shared({1, n}, x)),
    LAYER(
        matmul(shared({n, x.size(2)}, x), x.flatten(0, 1).transpose(0, 1)).transpose(0, 1).reshape({x.size(0), -1, n})),
    LAYER(tanh(matmul(x, shared({x.size(2), n}, x))) * matmul(x, shared({n, x.size(2)}, x).transpose(0, 1))),
    LAYER(logsumexp(matmul(x, shared({x.size(2), n}, x)) / 16, -1, true)),
    LAYER(attended(tanh(x), x)),
    LAYER(attended(tanh(x.slice(1, -1)), x)),
    LAYER(softmax(topk(x, std::min(n, x.size(2))).first, -1)),
    LAYER(softmax(filter_logits(x, {.top_k = n, .top_p = 0.8}), -1)),
    LAYER(x.transpose(1, 2).slice(1, 0, 50)),
    LAYER(x.slice(2, x.size(2) / 7).flip(2)),
    LAYER(tanh(x) * 3),
    LAYER(x.to(x.dtype() == DType::Float32 ? DType::BFloat16 : DType::Float32)),
};

class BatchProgram {
 public:
  explicit BatchProgram(uint64_t seed) : random_(seed) {
    const int64_t length = one_of({1, 3, 8, 24, 33, 100, 256, 1000, 1024, 2051, 9000, 20001});
    const int64_t tokens = std::min<int64_t>(one_of({1, 1, 1, 2, 5, 17, 40, 600}), kMostInBatch / 4 / length);
    const int64_t batch = std::min<int64_t>(one_of({2, 3, 4, 16, 17, 64}), kMostInBatch / (tokens * length));
    shape_ = {batch, tokens, length};
    dtype_ = one_of({DType::Float32, DType::Float32, DType::BFloat16, DType::Float16, DType::Float64});
    values_ = sample(Data::Normal, static_cast<int64_t>(seed), batch * tokens * length, dtype_);
    for (int count = one_of({1, 1, 2, 3, 5}); count > 0; --count)
      steps_.push_back({&kLayers[below(std::ssize(kLayers))], one_of({1, 2, 7, 16, 40}), one_of({false, false, true})});
  }

  std::string check(Device device) {
    const int64_t item = below(shape_[0]);
    const int64_t first = below(item + 1);
    const Results in_batch = run(0, shape_[0], item, device);
    for (const auto& [begin, end] : {std::pair(item, item + 1), {first, item + 1 + below(shape_[0] - item)}}) {
      const Results own = run(begin, end, item, device);
      if (own == in_batch) continue;
      return absl::StrCat("result ", std::ranges::mismatch(own, in_batch).in1 - own.begin(), " of item ", item,
                          " has other bits among the items from ", begin, " up to ", end);
    }
    return "";
  }

  [[nodiscard]] std::string text() const {
    std::string text = absl::StrCat("// x is ", name_of(dtype_), "[", absl::StrJoin(shape_, ", "), "]\n");
    for (const auto& [layer, n, is_result] : steps_)
      absl::StrAppend(&text, "x = ", layer->text, ";  // n = ", n, is_result ? ", a result\n" : "\n");
    return text;
  }

 private:
  struct Use {
    const Layer* layer;
    int64_t n;
    bool is_result;
  };
  using Results = std::vector<std::vector<uint64_t>>;

  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// The bits of one item's results, when those from `begin` up to `end` run together.
  Results run(int64_t begin, int64_t end, int64_t item, Device device) {
    const int64_t size = shape_[1] * shape_[2];
    const int64_t lead = one_of({0, 0, 1, 2, 5});
    std::vector<Real> memory(lead);
    memory.insert(memory.end(), values_.begin() + begin * size, values_.begin() + end * size);
    Tensor x = input(memory, {std::ssize(memory)}, dtype_, device).slice(0, lead).view({-1, shape_[1], shape_[2]});

    const BatchInvariant guard;
    Tensors outputs;
    for (const auto& [layer, n, is_result] : steps_) {
      x = layer->run(x, n);
      if (is_result) outputs.push_back(x);
    }
    outputs.push_back(x);
    const Tensor logits = where(isfinite(x), x, 0).flatten(1);
    const Tensor seeds = arange(end - begin, DType::Int64, device) + begin;
    outputs.push_back(onepass::sample(logits, {.temperature = 0.7, .top_p = 0.9, .seed = seeds}));
    realize(outputs);

    Results results;
    for (const Tensor& y : outputs) {
      std::vector<uint64_t>& bits = results.emplace_back();
      const std::vector<double> all = y.to_vector<double>();
      const int64_t count = std::ssize(all) / (end - begin);
      for (const double value : std::span(all).subspan((item - begin) * count, count))
        bits.push_back(std::bit_cast<uint64_t>(std::isnan(value) ? NAN : value));
    }
    return results;
  }

  std::mt19937_64 random_;
  Shape shape_;
  DType dtype_;
  std::vector<Real> values_;
  std::vector<Use> steps_;
};

}  // namespace

std::string check_batches(uint64_t seed, Device device) {
  BatchProgram program(seed);
  std::string failure;
  try {
    failure = program.check(device);
  } catch (const std::exception& error) {
    failure = absl::StrCat("it throws: ", error.what());
  }
  return failure.empty() ? "" : absl::StrCat(program.text(), "// On ", device.str(), ", ", failure, "\n");
}

}  // namespace onepass::fuzz
