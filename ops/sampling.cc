// Every filter is a least logit for each row, and a draw is the position at which a running sum reaches a random
// amount. Both are Thresholds of integer weights, whose sums are exact in any order.

#include "ops/sampling.h"

#include <bit>
#include <cfloat>
#include <cmath>

#include "device/runtime.h"
#include "ops/indexing.h"
#include "ops/internal/checked_index.h"
#include "ops/internal/draws.h"
#include "ops/run.h"
#include "rewrite/tensor/along.h"
#include "rewrite/tensor/selection.h"
#include "rewrite/tensor/shortlist.h"

namespace onepass {

using api::describe;
using arg::Fault;
using namespace ir;

namespace {

/// A float, and a fault with its value unless `ok`.
UOp checked_real(const UOp& x, const UOp& ok, Fault fault, int64_t size = 0) {
  const UOp bits = ir::bitcast(cast(x, DType::Float64), DType::Int64);
  const UOp checked = elementwise(Op::Check, {bits, ok, api::integer(size, DType::Int64)}, fault);
  return cast(ir::bitcast(checked, DType::Float64), x.dtype());
}

/// A call on rows of floats. What it knows of each row keeps the last axis, with size 1.
class Rows : public api::Call {
 public:
  Rows(const char* name, const Tensor& x) : Call(name), x_(x) {
    take_concrete(x);
    const UOp given = value(x);
    if (!is_float(x.dtype())) fail<DTypeError>("cannot take ", describe(x), "; cast it to a float first");
    if (x.rank() == 0) fail(describe(x), " has no axis to choose along");
    input = given;
    keys = is_float8(given.dtype()) ? cast(given, DType::BFloat16) : given;
    wide = cast(keys, compute_type(keys.dtype()));
  }

  [[nodiscard]] int last_axis() const { return static_cast<int>(x_.rank()) - 1; }
  [[nodiscard]] AxisSet along() const { return api::axis_bit(last_axis()); }
  [[nodiscard]] int64_t length() const { return x_.size(-1); }
  [[nodiscard]] UOp reduced(Op op, const UOp& x) const { return composite(op, x, along(), x.dtype()); }
  [[nodiscard]] UOp real(double value) const { return constant_like(wide, value); }

  void check_not_empty() const {
    if (length() == 0) fail("the last axis of ", describe(x_), " is empty, so there is nothing to draw");
  }

  /// A float option, from 0 to `most`.
  UOp real_option(const char* keyword, const Operand& given, double most, Fault fault) {
    if (const Scalar* number = given.scalar()) {
      if (!(number->real() >= 0 && number->real() <= most))
        fail(keyword, " is ", number->real(), "; it must be ", most == 1 ? "from 0 to 1" : "finite and at least 0");
      return value(given, DType::Float64);
    }
    const UOp x = cast(for_each_row(keyword, *given.tensor()), DType::Float64);
    return checked_real(x, less_equal(constant_like(x, 0), x) & less_equal(x, constant_like(x, most)), fault);
  }

  UOp count_option(const char* keyword, const Operand& given) {
    const Scalar* number = given.scalar();
    if (!is_integer(number != nullptr ? number->dtype() : take(*given.tensor()).dtype))
      fail<TypeError>(keyword, " must be an integer, or a tensor of integers");
    if (number != nullptr && number->integer() < 1) fail(keyword, " is ", number->integer(), "; it must be at least 1");
    if (number != nullptr) return value(given, DType::Int64);
    const UOp k = cast(for_each_row(keyword, *given.tensor()), DType::Int64);
    return elementwise(Op::Check, {k, less(constant_like(k, 0), k)}, Fault::TopK);
  }

  /// So many numbers in [0, 1) for each row.
  UOp draws(const Seed& seed, int64_t count, DType dtype) {
    Dims shape = input.shape();
    shape.back() = count;
    const Tensor* seeds = seed ? seed->tensor() : nullptr;
    if (seeds == nullptr || take(*seeds).shape.empty())
      return api::uniform(iota(DType::Int64, shape), api::key_of(*this, x_.device(), seed), dtype);
    if (!is_integer(seeds->dtype())) fail<TypeError>("the seeds are ", describe(*seeds), "; they must be integers");
    const UOp key = cast(for_each_row("seed", *seeds), DType::Int64);
    return ir::expand(api::uniform(iota(DType::Int64, {count}), key, dtype), shape);
  }

  /// Leaves out of `keys` and `wide` most of what cannot be among the greatest `top_k`, where that saves time.
  void shorten(const RowOption& top_k) {
    if (!top_k || top_k->scalar() == nullptr || is_batch_invariant()) return;
    const UOp amount = count_option("top_k", *top_k);
    const int64_t k = top_k->scalar()->integer();
    if (!Shortlist::pays(keys, k, runtime_of(x_.device()).limits())) return;
    keys = shortlist_.emplace(keys, k, amount).keys();
    wide = cast(keys, wide.dtype());
  }
  /// Where an element of `keys` is in the input.
  [[nodiscard]] UOp origin(const UOp& position) const { return shortlist_ ? shortlist_->origin(position) : position; }

  UOp input;
  UOp keys;  ///< The same in a dtype that a Threshold takes,
  UOp wide;  ///< and in the one that it is computed in.

 private:
  UOp for_each_row(const char* keyword, const Tensor& option) {
    const UOp values = value(option);
    Dims shape = values.shape();
    if (shape.size() < input.shape().size() || shape.back() != 1) shape.push_back(1);
    const Dims rows = reduced_shape(input.shape(), along());
    const auto expands = [](int64_t size, int64_t to) { return size == to || size == 1; };
    if (shape.size() > rows.size() || !std::equal(shape.rbegin(), shape.rend(), rows.rbegin(), expands))
      fail(keyword, " is ", describe(option), "; give a number, or one value for each row of ", describe(x_));
    return reshaped(values, shape);
  }

  const Tensor& x_;
  std::optional<Shortlist> shortlist_;
};

bool is_number_from(const RowOption& option, double least) {
  return option && option->scalar() != nullptr && option->scalar()->real() >= least;
}

/// The softmax of the logits that the filters keep.
class Filtered {
 public:
  /// `rate` is one over the temperature, or null for 1.
  Filtered(Rows& rows, const UOp& keys, const Filters& filters, UOp rate) : rows_(rows), rate_(std::move(rate)) {
    const UOp k = filters.top_k ? rows.count_option("top_k", *filters.top_k) : UOp();
    const UOp top_p = filters.top_p ? rows.real_option("top_p", *filters.top_p, 1, Fault::TopP) : UOp();
    const UOp min_p = filters.min_p ? rows.real_option("min_p", *filters.min_p, 1, Fault::MinP) : UOp();
    if (rows.input.size() == 0) return;

    const DType real = rows.wide.dtype();
    if (k && !is_number_from(filters.top_k, static_cast<double>(rows.length())))
      least = cast(threshold(keys, constant(1, position_type(rows.length())),
                             ir::min(k, api::integer(rows.length(), DType::Int64)), rows.last_axis()),
                   real);
    const UOp kept = least ? ir::where(less(rows.wide, least), rows.real(-INFINITY), rows.wide) : rows.wide;
    greatest = rows.reduced(Op::Amax, kept);
    // A power of 2, so that the rounding of the sum seldom shows in the weights.
    const UOp room = rows.real(std::ldexp(0.99, is_precise() ? 62 : 31)) / rows.reduced(Op::Sum, exponential(kept));
    scale_ = elementwise(Op::Exp2, {elementwise(Op::Floor, {elementwise(Op::Log2, {room})})});

    if (top_p && !is_number_from(filters.top_p, 1)) {
      const UOp cut = cast(threshold(rows.keys, weights(), top_p, rows.last_axis()), real);
      raise_least(cut, less(top_p, constant_like(top_p, 1)));
    }
    if (min_p) {
      const UOp below = ir::log(cast(min_p, real));
      raise_least(greatest + (rate_ ? below / rate_ : below), boolean(true));
    }
  }

  /// In proportion to the probabilities, with a total of at least 2^30 before the last two filters.
  [[nodiscard]] UOp weights() const {
    const UOp scaled = mulacc(exponential(rows_.wide), scale_, rows_.real(0.5));
    const UOp whole = is_precise() ? cast(scaled, DType::Int64) : fast_truncate(scaled);
    return least ? ir::where(less(rows_.wide, least), constant_like(whole, 0), whole) : whole;
  }

  UOp least;  ///< Null if all are kept.
  UOp greatest;

 private:
  [[nodiscard]] bool is_precise() const { return rows_.wide.dtype() == DType::Float64 || rows_.length() > 1 << 20; }

  [[nodiscard]] UOp exponential(const UOp& x) const { return fast_exp(rate_ ? (x - greatest) * rate_ : x - greatest); }

  /// A row with no finite maximum has no probabilities to go by.
  void raise_least(const UOp& cut, const UOp& applies) {
    const UOp bound = ir::where(applies & ir::is_finite(greatest), cut, rows_.real(-INFINITY));
    least = least ? ir::max(least, bound) : bound;
  }

  Rows& rows_;
  UOp rate_;
  UOp scale_;
};

}  // namespace

Tensor filter_logits(const Tensor& logits, const Filters& filters) {
  Rows rows("filter_logits", logits);
  if (is_float8(logits.dtype()))
    rows.fail<DTypeError>("cannot take ", describe(logits), "; cast it to 16 bits or more first");
  // A NaN of either sign counts among the greatest.
  const UOp all = rows.wide;
  rows.shorten(filters.top_k);
  const Filtered filtered(rows, ir::where(is_nan(rows.wide), constant_like(rows.keys, NAN), rows.keys), filters, {});
  if (!filtered.least) return rows.result(rows.input);
  const UOp is_dropped = ~is_nan(all) & ~less_equal(filtered.least, all);
  return rows.result(ir::where(is_dropped, constant_like(rows.input, -INFINITY), rows.input));
}

Tensor sample(const Tensor& logits, const SampleOptions& options) {
  Rows rows("sample", logits);
  rows.check_not_empty();
  const UOp temperature = rows.real_option("the temperature", options.temperature, DBL_MAX, Fault::Temperature);
  const Scalar* known = options.temperature.scalar();
  // It stays finite and above 0, so that the greatest logit keeps a weight of 1 and a masked one of 0.
  const UOp rate = ir::min(ir::max(constant(1, DType::Float64) / temperature, constant(FLT_MIN * 4, DType::Float64)),
                           constant(FLT_MAX / 4, DType::Float64));
  const bool is_all_greedy = known != nullptr && known->real() == 0;
  if (!is_all_greedy) rows.shorten(options.top_k);
  const Filtered filtered(rows, rows.keys, {options.top_k, options.top_p, options.min_p},
                          known != nullptr && known->real() == 1 ? UOp() : cast(rate, rows.wide.dtype()));
  const UOp greedy = composite(Op::Argmax, rows.keys, rows.along(), DType::Int64);
  if (rows.input.size() == 0 || is_all_greedy) return rows.reduced_result(greedy, rows.along(), false);

  const UOp share = rows.draws(options.seed, 1, DType::Float64);
  const UOp drawn = cast(position_reaching(filtered.weights(), share, rows.last_axis()), DType::Int64);
  const UOp is_greedy = known != nullptr ? boolean(false) : equal(temperature, constant_like(temperature, 0));
  const UOp greatest = checked_real(filtered.greatest, is_greedy | ir::is_finite(filtered.greatest), Fault::Logit);
  const UOp token = ir::where(ir::is_finite(greatest), drawn, constant_like(drawn, 0));
  return rows.reduced_result(rows.origin(known != nullptr ? token : ir::where(is_greedy, greedy, token)), rows.along(),
                             false);
}

Tensor multinomial(const Tensor& probabilities, int64_t num_samples, bool replacement, const Seed& seed) {
  Rows rows("multinomial", probabilities);
  rows.check_not_empty();
  if (num_samples < 1) rows.fail("num_samples is ", num_samples, "; it must be at least 1");
  if (!replacement && num_samples > rows.length())
    rows.fail("cannot draw ", num_samples, " from each row of ", describe(probabilities), " without replacement");
  Dims shape = rows.input.shape();
  shape.back() = num_samples;
  rows.check_shape(shape, DType::Int64);

  const UOp p(Op::Detach, rows.wide.dtype(), rows.wide.shape(), {rows.wide});
  const UOp least = rows.reduced(Op::Amin, p);
  const UOp greatest = rows.reduced(Op::Amax, p);
  const auto is_probability = [&](const UOp& x) { return less_equal(rows.real(0), x) & ir::is_finite(x); };
  const UOp worst = ir::where(is_probability(least), greatest, least);
  const UOp possible = cast(composite(Op::CountNonzero, p, rows.along(), DType::Int64), DType::Float64);
  const int64_t needed = replacement ? 1 : num_samples;
  const auto is_enough = [&](const UOp& count) { return less_equal(api::integer(needed, DType::Float64), count); };
  const UOp is_valid = is_probability(checked_real(worst, is_probability(worst), Fault::Probability)) &
                       is_enough(checked_real(possible, is_enough(possible), Fault::TotalProbability, needed));

  const int spare_bits = 62 - static_cast<int>(std::bit_width(static_cast<uint64_t>(rows.length())));
  const UOp weights =
      cast(p / greatest * ir::scalar(encode(std::ldexp(1, spare_bits), p.dtype()), p.dtype()), DType::Int64);
  UOp drawn;
  if (num_samples == 1) {
    drawn = position_reaching(weights, rows.draws(seed, 1, DType::Float64), rows.last_axis());
  } else if (replacement) {
    const UOp amounts = amount_within(rows.draws(seed, num_samples, DType::Float64), rows.reduced(Op::Sum, weights));
    drawn = rows.value(
        searchsorted(rows.result(composite(Op::Cumsum, weights, rows.along(), DType::Int64)), rows.result(amounts)));
  } else {
    // Each category waits for an exponential time, at a rate that is its probability. The first to arrive are drawn.
    const UOp wait = -elementwise(Op::Log1p, {-cast(rows.draws(seed, rows.length(), DType::Float64), p.dtype())});
    const UOp time = ir::min(ir::log(wait) - ir::log(p), rows.real(FLT_MAX));
    drawn = sorted(ir::where(less(rows.real(0), p), time, rows.real(INFINITY)), rows.last_axis(), num_samples, false)
                .positions;
  }
  return rows.result(ir::where(is_valid, cast(drawn, DType::Int64), constant(0, DType::Int64)));
}

}  // namespace onepass
