#include "ops/random.h"

#include <pthread.h>

#include <atomic>
#include <cmath>
#include <numbers>
#include <random>

#include "device/cuda/cuda_runtime.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/internal/draws.h"
#include "ops/interop/blob.h"
#include "uop/threefry.h"

namespace onepass {

using api::Call;
using api::describe;
using api::uniform;
using namespace ir;

namespace {

/// The seeds of the process. Each forked child goes on with a sequence of its own, which follows from its parent's and
/// from the number of the fork, so that `manual_seed` repeats it too.
class Seeds {
 public:
  static Seeds& instance() {
    static Seeds seeds;
    return seeds;
  }

  uint64_t next() { return next_++; }
  // Scrambled, so that neighbouring seeds do not start one sequence a step apart.
  void restart(uint64_t seed, uint64_t fork = 0) {
    next_ = threefry::bits(~fork, seed);
    forks_ = 0;
  }

 private:
  Seeds() {
    std::random_device entropy;
    next_ = std::uniform_int_distribution<uint64_t>()(entropy);
    pthread_atfork([] { this_fork_ = ++instance().forks_; }, nullptr,
                   [] { instance().restart(instance().next_, this_fork_); });
  }

  static inline thread_local uint64_t this_fork_ = 0;
  std::atomic<uint64_t> next_ = 0;
  std::atomic<uint64_t> forks_ = 0;
};

/// The next of the process's seeds. A CUDA graph moves its seed far along the sequence at each replay.
UOp next_key(Call& call, Device device) {
  constexpr int64_t kReplayStride = 0x61c8864680b583eb;
  const uint64_t seed = Seeds::instance().next();
  const std::shared_ptr<Memory> state = cuda::graph_state(device, seed);
  if (state == nullptr) return variable(arg::Var::Role::Seed, seed, DType::Int64);
  const Tensor key = from_blob(state->data(), {}, DType::Int64, device, {.owner = state});
  key.assign(key + kReplayStride).realize();
  return call.value(key);
}

/// The `count` bits from bit `first` up, as a binary fraction.
UOp fraction(const UOp& bits, int first, int count, DType dtype) {
  const DType word = count < 32 ? DType::Int32 : DType::Int64;
  const UOp field =
      cast(elementwise(Op::Shr, {bits, constant_like(bits, first)}), word) & literal((Bits{1} << count) - 1, word);
  return cast(field, dtype) * constant(std::ldexp(1.0, -count), dtype);
}

UOp threefry_of(const UOp& counter, const UOp& key) { return elementwise(Op::Threefry, {counter, key}); }

// Box and Muller's transform. The two words of one draw serve a float32, while a float64 takes a second draw.
UOp normal(const UOp& counter, const UOp& key, DType dtype) {
  const DType real = compute_type(dtype);
  const bool wide = real == DType::Float64;
  const int count = wide ? 53 : 31;
  const UOp bits = threefry_of(counter, key);
  const UOp above_zero = fraction(bits, 64 - count, count, real) + constant(std::ldexp(0.5, -count), real);
  const UOp turns = fraction(wide ? threefry_of(~counter, key) : bits, 0, count, real);
  const UOp radius = sqrt(constant(-2, real) * log(above_zero));
  return cast(radius * elementwise(Op::Cos, {turns * constant(2 * std::numbers::pi, real)}), dtype);
}

using Distribution = UOp (*)(const UOp& counter, const UOp& key, DType dtype);

Tensor drawn(Call call, Distribution distribution, const Shape& shape, DType dtype, Device device, const Seed& seed) {
  const Dims dims = api::checked_shape(call, shape, dtype);
  if (!is_float(dtype) || is_float8(dtype))
    call.fail<DTypeError>("cannot draw ", name_of(dtype), "; use a float dtype of 16 bits or more");
  return call.result(distribution(iota(DType::Int64, dims), api::key_of(call, device, seed), dtype));
}

Tensor drawn_like(Call call, Distribution distribution, const Tensor& x, const Seed& seed) {
  const Tensor::Impl& like = call.take_concrete(x);
  return drawn(std::move(call), distribution, like.shape, like.dtype, x.device(), seed);
}

}  // namespace

UOp api::key_of(Call& call, Device device, const Seed& seed) {
  if (!seed && api::TraceScope::current() != 0) {
    call.fail(
        "a traced function would draw the same numbers in every replay; give a seed that is one of its arguments");
  }
  if (const Tensor* given = seed ? seed->tensor() : nullptr) {
    if (call.take_concrete(*given).dtype != DType::Int64 || given->rank() != 0)
      call.fail<TypeError>("the seed is ", describe(*given), "; it must be an integer or a 0-d int64 tensor");
    return call.value(*given);
  }
  if (seed && is_float(seed->scalar()->dtype()))
    call.fail<TypeError>("the seed is ", seed->scalar()->real(),
                         ", a float; it must be an integer or a 0-d int64 tensor");
  return seed ? variable(arg::Var::Role::Seed, seed->scalar()->integer(), DType::Int64) : next_key(call, device);
}

// Nothing is rounded up, so nothing becomes 1, and the chance of a value below any p of the dtype is p. A 16-bit float
// is a float32 with its last bits cleared, which leaves small values their fine steps.
UOp api::uniform(const UOp& counter, const UOp& key, DType dtype) {
  const int precision = dtype == DType::Float64 ? 53 : 24;
  UOp value = fraction(threefry_of(counter, key), 64 - precision, precision, compute_type(dtype));
  if (!is_half(dtype)) return value;
  const int cleared = dtype == DType::Float16 ? 13 : 16;
  const UOp kept = ir::bitcast(value, DType::Int32) & constant(-(1 << cleared), DType::Int32);
  return cast(ir::bitcast(kept, DType::Float32), dtype);
}

Tensor rand(const Shape& shape, DType dtype, Device device, const Seed& seed) {
  return drawn(Call("rand", device), uniform, shape, dtype, device, seed);
}
Tensor randn(const Shape& shape, DType dtype, Device device, const Seed& seed) {
  return drawn(Call("randn", device), normal, shape, dtype, device, seed);
}

Tensor rand_like(const Tensor& x, const Seed& seed) { return drawn_like(Call("rand_like"), uniform, x, seed); }
Tensor randn_like(const Tensor& x, const Seed& seed) { return drawn_like(Call("randn_like"), normal, x, seed); }

void manual_seed(int64_t seed) { Seeds::instance().restart(seed); }

}  // namespace onepass
