// Creating, reading, viewing, indexing and assigning.

#include <algorithm>
#include <complex>
#include <numeric>
#include <random>
#include <thread>

#include "tests/support/tensors.h"

namespace onepass::testing {
namespace {

std::string printed(const Tensor& x) { return (std::ostringstream() << x).str(); }

DEVICE_TEST("creation: fills and ranges") {
  CHECK(matches(full({2, 2}, 7, DType::Int8, device), {{2, 2}, {7, 7, 7, 7}}));
  CHECK(matches(full({}, 0.1, DType::BFloat16, device), {{}, {0.10009765625}}));
  CHECK(holds(zeros({3}, DType::Bool, device), {0, 0, 0}));
  CHECK(holds(arange(4, std::nullopt, device), {0, 1, 2, 3}));
  CHECK(holds(arange(5, -3, -3, DType::Int32, device), {5, 2, -1}));
  CHECK(holds(arange(1, 2.1, 0.5, std::nullopt, device), {1, 1.5, 2}));
  CHECK(matches(arange(3, 3, 1, std::nullopt, device), {{0}, {}}));
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  CHECK(arange(kLarge, kLarge + 2, 1, std::nullopt, device).to_vector<int64_t>() == Shape{kLarge, kLarge + 1});
}

TEST_CASE("creation: default dtypes") {
  CHECK(full({1}, true, std::nullopt, kCpu).dtype() == DType::Bool);
  CHECK(full({1}, 1, std::nullopt, kCpu).dtype() == DType::Int64);
  CHECK(full({1}, 1.0, std::nullopt, kCpu).dtype() == DType::Float32);
  CHECK(arange(3, std::nullopt, kCpu).dtype() == DType::Int64);
  CHECK(arange(3.0, std::nullopt, kCpu).dtype() == DType::Float32);
  CHECK(tensor({1, 2}, std::nullopt, kCpu).dtype() == DType::Int32);
  CHECK(tensor({true, false}, std::nullopt, kCpu).to_vector<bool>() == std::vector{true, false});
}

TEST_CASE("creation: bad arguments are refused at the call") {
  constexpr int64_t kHuge = int64_t{1} << 40;
  CHECK_REFUSED(zeros({2, -1}, DType::Float32, kCpu), "zeros", "[2, -1]");
  CHECK_REFUSED(ones({kHuge, 0, kHuge}, DType::Float32, kCpu), "ones", "too many");
  CHECK_REFUSED(zeros({kHuge, 1}, DType::Bool, kCpu) + zeros({kHuge}, DType::Bool, kCpu), "add", "too many");
  CHECK_REFUSED(empty(Shape(33, 1), DType::Float32, kCpu), "empty", "rank 33");
  CHECK_REFUSED(zeros(Shape(32, 1), DType::Float32, kCpu).unsqueeze(0), "unsqueeze", "rank 33");
  CHECK_REFUSED(zeros({1}, DType::Index, kCpu), "zeros", "index");
  CHECK_REFUSED(zeros({1}, DType::Float32, Device::cuda(99)), "zeros");
  CHECK_REFUSED(full({1}, 300, DType::UInt8, kCpu), "full", "300", "uint8");
  CHECK_REFUSED(tensor(Values{1, 2, 3}, {2, 2}, DType::Float32, kCpu), "tensor", "4 values, not 3");
  CHECK_REFUSED(arange(0, 5, 0, std::nullopt, kCpu), "arange", "zero");
  CHECK_REFUSED(arange(0, 5, -1, std::nullopt, kCpu), "arange", "sign");
  CHECK_REFUSED(arange(kInf, std::nullopt, kCpu), "arange", "finite");
}

TEST_CASE("tensor: undefined handles and mixed devices are refused") {
  const Tensor x = counting({2}, kCpu);
  CHECK_REFUSED(Tensor().shape(), "undefined");
  CHECK_REFUSED(softmax(Tensor()), "softmax", "undefined");
  CHECK_REFUSED(x + Tensor(), "add", "undefined");
  CHECK_REFUSED(realize(x, Tensor()), "realize", "undefined");
  CHECK_REFUSED(x * counting({2}, kSim), "mul", "cpu", "sim");
  CHECK_REFUSED(x.assign(counting({2}, kSim)), "assign", "cpu", "sim");
  CHECK_REFUSED(x.item(), "item", "f32[2]");
}

TEST_CASE("from_blob: any strides, read when a result is realized") {
  std::vector<float> memory = {0, 1, 2, 3, 4, 5, 6};
  const Tensor backwards = from_blob(&memory[6], {2, 3}, DType::Float32, kCpu, {.strides = Shape{-1, -2}});
  CHECK(backwards.data() == &memory[6]);
  CHECK(backwards.strides() == Shape{-1, -2});
  CHECK(holds(backwards, {6, 4, 2, 5, 3, 1}));
  CHECK(holds(from_blob(&memory[1], {2, 2}, DType::Float32, kCpu, {.strides = Shape{0, 3}}), {1, 4, 1, 4}));

  const Tensor total = from_blob(&memory[1], {3}, DType::Float32, kCpu).sum();
  memory[1] = 100;
  CHECK(total.item() == 105);

  backwards[0].assign(-1).realize();
  synchronize(kCpu);
  CHECK(memory == std::vector<float>{0, 100, -1, 3, -1, 5, -1});
}

TEST_CASE("from_blob: the owner lives as long as the memory is needed") {
  auto memory = std::make_shared<std::vector<float>>(4, 2.0F);
  const std::weak_ptr<void> watch = memory;
  const Tensor total = from_blob(memory->data(), {4}, DType::Float32, kCpu, {.owner = memory}).sum();
  memory.reset();
  CHECK_FALSE(watch.expired());
  CHECK(total.item() == 8);
  CHECK(watch.expired());
}

TEST_CASE("from_blob: bad memory is refused") {
  alignas(4) std::array<char, 16> bytes{};
  constexpr int64_t kFar = int64_t{1} << 62;
  CHECK_REFUSED(from_blob(&bytes[1], {2}, DType::Float32, kCpu), "from_blob", "aligned");
  CHECK_REFUSED(from_blob(static_cast<void*>(nullptr), {2}, DType::Float32, kCpu), "from_blob", "null");
  CHECK_REFUSED(from_blob(bytes.data(), {2}, DType::Int8, kCpu, {.strides = Shape{1, 1}}), "from_blob", "[1, 1]");
  CHECK_REFUSED(from_blob(bytes.data(), {5}, DType::Int8, kCpu, {.strides = Shape{kFar}}), "from_blob", "too many");
  CHECK_REFUSED(from_blob(std::as_const(bytes).data(), {2}, DType::Int8, kCpu)[0].assign(1), "assign", "read-only");
  CHECK(from_blob(static_cast<void*>(nullptr), {0, 3}, DType::Float32, kCpu).to_vector<float>().empty());
}

DEVICE_TEST("tensor: copies between devices, and one realize over several") {
  const Device other = device == kCpu ? kSim : kCpu;
  const Tensor there = (counting({2, 3}, device) + 1).transpose(0, 1).to(other) * 2;
  const Tensor here = counting({2}, device) + 1;
  realize(there, here);
  CHECK(there.device() == other);
  CHECK((there.is_realized() && here.is_realized()));
  CHECK(holds(there, {2, 8, 4, 10, 6, 12}));
  CHECK(holds(there.to(device), {2, 8, 4, 10, 6, 12}));
}

DEVICE_TEST("tensor: complex has views, copies and truth") {
  using Complex = std::complex<float>;
  const Tensor z = tensor(std::vector<Complex>{{0, 0}, {0, 1}, {2, 0}, {0, -0.0F}}, {2, 2}, std::nullopt, device);
  CHECK(z.transpose(0, 1).flip(0).to_vector<Complex>() == std::vector<Complex>{{0, 1}, {0, 0}, {0, 0}, {2, 0}});
  CHECK(z[1][0].to(DType::Complex128).item<std::complex<double>>() == 2.0);
  CHECK(holds(z.transpose(0, 1).all({}), {0, 1, 1, 0}));
  CHECK(holds(z[1].count_nonzero(), {1}));
  CHECK(ones({1}, DType::Complex64, device).item<Complex>() == Complex(1, 0));
  z.select(1, 1).assign(z[1][0]);
  CHECK(z.to_vector<Complex>() == std::vector<Complex>{{0, 0}, {2, 0}, {2, 0}, {2, 0}});
  CHECK_REFUSED(z + 1, "add", "c64[2, 2]");
  CHECK_REFUSED(z.sum(), "sum", "c64[2, 2]");
  CHECK_REFUSED(z.to(DType::Float32), "to", "complex64");
}

TEST_CASE("tensor: printing") {
  CHECK(printed(counting({2, 2}, kCpu)) == "tensor([[0, 1],\n        [2, 3]], f32[2, 2], cpu)");
  CHECK(printed(counting({2000}, kCpu, DType::Int64)) == "tensor([0, 1, 2, ..., 1997, 1998, 1999], i64[2000], cpu)");
  CHECK(printed(counting({}, kCpu, DType::Bool)) == "tensor(false, bool[], cpu)");
  CHECK(printed(counting({3, 0}, kCpu)) == "tensor([], f32[3, 0], cpu)");
}

DEVICE_TEST("views: values") {
  const Tensor x = counting({2, 3, 4}, device);
  CHECK(matches(x.permute({2, 0, 1})[1], {{2, 3}, {1, 5, 9, 13, 17, 21}}));
  CHECK(matches(x.slice(2, -3, 100, 2).slice(1, 2).squeeze(), {{2, 2}, {9, 11, 21, 23}}));
  CHECK(matches(x[1].narrow(1, -1, 1).expand({-1, 2}), {{3, 2}, {15, 15, 19, 19, 23, 23}}));
  CHECK(matches(x[0].slice(1, 0, 2).flip({0, 1}).flatten(), {{6}, {9, 8, 5, 4, 1, 0}}));
  CHECK(matches(x.slice(1, 2, 1).reshape({4, -1}), {{4, 0}, {}}));
  CHECK(matches((x[0].transpose(0, 1) + 1).sum(1), {{4}, {15, 18, 21, 24}}));
}

/// Where each element of `x` is, in row-major order, relative to the first.
Shape offsets_of(const Tensor& x) {
  Shape offsets = {0};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < x.size(axis); ++i) finer.push_back(offset + i * x.strides()[axis]);
    }
    offsets = finer;
  }
  return offsets;
}

TEST_CASE("views: view succeeds exactly where strides can express the new shape") {
  std::mt19937 random(1);
  const Tensor memory = counting({2, 3, 4, 6}, kCpu);
  int views = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Tensor x = memory.slice(random() % 4, 0, std::nullopt, 1 + random() % 3).transpose(random() % 4, random() % 4);
    if (trial % 3 == 0) x = x.slice(0, 0, 1).expand({2, -1, -1, -1});
    Shape shape(1 + random() % 4, 1);
    int64_t rest = x.numel();
    for (const int factor : {2, 3}) {
      for (; rest % factor == 0; rest /= factor) shape[random() % shape.size()] *= factor;
    }

    // The only strides that could work are the distances to the second element along each axis.
    const Shape offsets = offsets_of(x);
    Shape strides(shape.size());
    for (int64_t axis = std::ssize(shape) - 1, step = 1; axis >= 0; step *= shape[axis--]) {
      strides[axis] = shape[axis] > 1 ? offsets[step] : 0;
    }
    const bool possible = offsets_of(from_blob(memory.data(), shape, DType::Int8, kCpu, {strides})) == offsets;
    CAPTURE(trial);
    REQUIRE(x.reshape(shape).is_realized() == possible);
    if (possible) REQUIRE(offsets_of(x.view(shape)) == offsets);
    views += possible ? 1 : 0;
  }
  CHECK((views > 200 && views < 1800));
}

TEST_CASE("views: bad arguments are refused at the call") {
  const Tensor x = counting({2, 3}, kCpu);
  CHECK_REFUSED(x.reshape({4, -1}), "reshape", "f32[2, 3]", "[4, -1]");
  CHECK_REFUSED(x.reshape({-1, -1}), "reshape", "only one");
  CHECK_REFUSED(x.transpose(0, 1).view({6}), "view", "use reshape");
  CHECK_REFUSED(x.permute({0}), "permute", "[0]");
  CHECK_REFUSED(x.permute({1, -1}), "permute", "twice");
  CHECK_REFUSED(x.transpose(0, 2), "transpose", "axis 2", "from -2 to 1");
  CHECK_REFUSED(x.expand({4, 3}), "expand", "[4, 3]");
  CHECK_REFUSED(x.expand({-1, 2, 3}), "expand", "negative");
  CHECK_REFUSED(x.slice(0, 0, 2, -1), "slice", "flip");
  CHECK_REFUSED(x.narrow(1, 2, 2), "narrow", "2 elements");
  CHECK_REFUSED(x[2], "select", "index 2");
  CHECK_REFUSED(x[0][0][0], "select", "no axes");
  CHECK_REFUSED(x.unsqueeze(3), "unsqueeze", "from -3 to 2");
}

DEVICE_TEST("indexing: gather and index_select") {
  const Tensor x = counting({3, 4}, device);
  CHECK(matches(x.gather(1, tensor(Shape{3, 0, 1, 1}, {2, 2}, DType::Int64, device)), {{2, 2}, {3, 0, 5, 5}}));
  CHECK(matches(x.gather(0, tensor(Shape{2, 0, 1}, {1, 3}, DType::Int32, device)), {{1, 3}, {8, 1, 6}}));
  const Tensor index = vector_on(device, {2, 0}, DType::Int64);
  CHECK(matches((x * 2).index_select(-1, index), {{3, 2}, {4, 0, 12, 8, 20, 16}}));
  CHECK(matches(x.index_select(0, index[0]), {{1, 4}, {8, 9, 10, 11}}));
  CHECK(matches(x[1][1].gather(0, index[1]), {{}, {5}}));
  CHECK(matches(x.index_select(0, index.slice(0, 2)), {{0, 4}, {}}));
}

DEVICE_TEST("indexing: an index out of range is an error at the next read, and only then") {
  const Tensor x = counting({4}, device);
  for (const double bad : {4.0, -1.0, 0x1p32, 0x1p50}) {
    CAPTURE(bad);
    CHECK_REFUSED(x.index_select(0, vector_on(device, {0, bad}, DType::Int64)).to_vector<float>(), "range");
    CHECK(holds(x.index_select(0, vector_on(device, {0, 3}, DType::Int64)), {0, 3}));
  }
}

DEVICE_TEST("indexing: pad, cat and stack") {
  const Tensor x = counting({2, 2}, device);
  CHECK(matches(x.pad({1, 0, 0, 1}, 9), {{3, 3}, {9, 0, 1, 9, 2, 3, 9, 9, 9}}));
  CHECK(matches(x.pad({-1, 2}, -kInf), {{2, 3}, {1, -kInf, -kInf, 3, -kInf, -kInf}}));
  CHECK(matches(x.pad({-2, 1}, 5), {{2, 1}, {5, 5}}));
  CHECK(holds(x.exp().pad({3, 3}).amin(1), {0, 0}));

  const Tensor joined = cat({x, counting({2, 0}, device), counting({2, 1}, device, DType::Float64), x + 4}, -1);
  CHECK(joined.dtype() == DType::Float64);
  CHECK(matches(joined, {{2, 5}, {0, 1, 0, 4, 5, 2, 3, 1, 6, 7}}));
  CHECK(matches(cat({counting({0}, device), x}), to_array(x)));
  CHECK(matches(stack({x[0], x[1]}, 1), {{2, 2}, {0, 2, 1, 3}}));

  Tensors pieces;
  Values expected(40);
  std::iota(expected.begin(), expected.end(), 0);
  for (const double value : expected) pieces.push_back(vector_on(device, {value}));
  CHECK(holds(cat(pieces), expected));
}

TEST_CASE("indexing: bad arguments are refused at the call") {
  const Tensor x = counting({2, 3}, kCpu);
  const Tensor index = counting({3, 1}, kCpu, DType::Int64);
  CHECK_REFUSED(x.gather(1, x), "gather", "float32");
  CHECK_REFUSED(x.gather(1, index), "gather", "i64[3, 1]", "axis 0");
  CHECK_REFUSED(x.gather(1, index[0]), "gather", "rank");
  CHECK_REFUSED(x.slice(0, 2).gather(0, index), "gather", "empty");
  CHECK_REFUSED(x.index_select(0, index), "index_select", "i64[3, 1]");
  CHECK_REFUSED(x.pad({1}), "pad", "pairs");
  CHECK_REFUSED(x.pad({-2, -2}), "pad", "axis 1");
  CHECK_REFUSED(cat({}), "cat", "empty");
  CHECK_REFUSED(cat({x, index}), "cat", "f32[2, 3]", "i64[3, 1]");
  CHECK_REFUSED(cat({x, x[0]}), "cat", "f32[3]");
  CHECK_REFUSED(stack({x, index}), "stack", "same shape");
}

DEVICE_TEST("assign: writes in place, and shows in views but not in copies") {
  const Tensor x = counting({2, 3}, device);
  const void* address = x.data();
  const Tensor column = x.select(1, 1);
  const Tensors copies = {x.clone(), x.flip({}), x.transpose(0, 1).contiguous().transpose(0, 1), x.pow(1), cat({x})};
  x.transpose(0, 1).slice(0, 1).assign(vector_on(device, {7.9, 8.9}, DType::Int32));
  CHECK(holds(column, {7, 8}));
  CHECK(holds(x, {0, 7, 7, 3, 8, 8}));
  CHECK(x.data() == address);
  for (const Tensor& copy : copies) CHECK(holds(copy, {0, 1, 2, 3, 4, 5}));

  copies[0].assign(0).realize();
  CHECK(holds(x, {0, 7, 7, 3, 8, 8}));
}

DEVICE_TEST("assign: reads its whole right side before it writes") {
  constexpr int kSize = 3000;
  const Tensor x = counting({kSize}, device);
  Values expected = x.to_vector<double>();
  x.slice(0, 1).assign(x.slice(0, 0, -1));
  std::shift_right(expected.begin(), expected.end(), 1);
  expected[0] = 0;
  x.assign(x.flip(0));
  std::ranges::reverse(expected);
  CHECK(holds(x, expected));

  const Tensor square = counting({2, 2}, device);
  CHECK(holds(square.assign(square.transpose(0, 1)), {0, 2, 1, 3}));
}

DEVICE_TEST("assign: to a lazy tensor, and several in a row") {
  const Tensor source = counting({3}, device);
  const Tensor x = source + 1;
  const Tensor before = x * 10;
  x.assign(source);
  const Tensor between = x * 10;
  x[0].assign(5);
  x += 1;
  CHECK(holds(x, {6, 2, 3}));
  CHECK(holds(between, {0, 10, 20}));
  CHECK(holds(before, {10, 20, 30}));
  CHECK(holds(source, {0, 1, 2}));

  const Tensor y = zeros({3}, DType::Float32, device);
  y[1].assign(2);
  CHECK(holds(y, {0, 2, 0}));
}

TEST_CASE("assign: bad targets are refused at the call") {
  const Tensor x = counting({2, 3}, kCpu, DType::Int32);
  CHECK_REFUSED(x[0].expand({2, 3}).assign(1), "assign", "overlap");
  CHECK_REFUSED(x[0].assign(x), "assign", "i32[2, 3]", "[3]");
  CHECK_REFUSED(x += 0.5, "+=", "f32[2, 3]");
  CHECK(holds(x, {0, 1, 2, 3, 4, 5}));
}

TEST_CASE("assign: threads that write different rows of one tensor lose no write") {
  const Tensor x = zeros({4, 8}, DType::Float32, kSim);
  const Tensor shared = counting({8}, kSim).amax() - 6;
  {
    std::vector<std::jthread> threads;
    for (int row = 0; row < 4; ++row) {
      threads.emplace_back([&, row] {
        for (int step = 0; step < 25; ++step) x[row] += shared;
      });
    }
  }
  CHECK(holds(x, Values(32, 25)));
}

DEVICE_TEST("run: explain launches nothing, and results realized together share a kernel") {
  const Tensor y = softmax(counting({4, 64}, device) * 0.125, -1);
  const auto [variance, average] = var_mean(y, -1);
  const int64_t launches = stats().launches;
  CHECK(explain(y, variance, average).kernels.size() == 1);
  CHECK_FALSE(y.is_realized());
  realize(y, variance, average, y[0]);
  CHECK(stats().launches == launches + 1);
  CHECK(holds(average, Values(4, 1.0 / 64), {1e-5}));
  CHECK(explain(y).kernels.empty());
}

}  // namespace
}  // namespace onepass::testing
