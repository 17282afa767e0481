// Compiles programs that make every rule fire, and evaluates both sides of what each rule did.

#include "rewrite/rules.h"

#include <absl/container/flat_hash_set.h>

#include <map>
#include <random>
#include <set>

#include "engine/realize.h"
#include "ops/internal/base.h"
#include "rewrite/kernel/index.h"
#include "tests/rewrite/evaluator.h"
#include "tests/support/tensors.h"
#include "uop/print.h"

namespace onepass::testing {
namespace {

constexpr int64_t kLength = 11;

Tensor input(const Shape& shape, DType dtype = DType::Float32) { return empty(shape, dtype, Device::sim()); }

void explain_operators() {
  const Warnings expected;
  for (const std::string_view name : kOperators) {
    for (const DType dtype : {DType::BFloat16, DType::Float32, DType::Float64}) {
      explain(call_operator(name, input({3, 7}, dtype), 1));
    }
    explain(call_operator(name, input({5, 2, 3}), 0, false, 0));
    explain(call_operator(name, input({6, 1}), 1));
  }
  for (const char* name : {"sum", "prod", "mean", "var", "logsumexp", "l2_norm", "all", "any", "count_nonzero"}) {
    explain(call_operator(name, input({3, 0}), 1));
  }
  for (const char* name : {"sum", "prod", "amax", "argmin", "logsumexp", "cumsum", "all", "count_nonzero"}) {
    for (const DType dtype : {DType::Bool, DType::Int8}) explain(call_operator(name, input({3, 5}, dtype), 1));
  }
  explain(input({3, 2, 4}).argmax(), input({3, 2, 4}).var({0, 2}), input({4, 3}).var(1, 5));
  const Reducer total("total", {0}, [](const Tensors& a, const Tensors& b) -> Tensors { return {a[0] + b[0]}; });
  explain(scan({input({4, 1})}, total, {.exclusive = true}));
}

void explain_products() {
  for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Float32, DType::Float64}) {
    explain(matmul(input({3, 5}, dtype), input({5, 4}, dtype)));
  }
  explain(matmul(input({2, 1, 3, 4}), input({3, 4, 2})), matmul(input({6}), input({2, 6}).transpose(0, 1)));
  explain(matmul(input({2, 1}), input({1, 3})), matmul(input({2, 0}), input({0, 3})));
  explain(matmul(input({5}).expand({3, 5}), input({5, 4})));
  const UOp x = input({2, 3}).impl().base->value();
  const UOp detached(Op::Detach, x.dtype(), x.shape(), {x});
  engine::explain({&detached, 1}, kSim);
}

void explain_algebra() {
  for (const DType dtype : {DType::Int8, DType::Int64, DType::Float16, DType::BFloat16, DType::Float32}) {
    const Tensor x = input({4, 64}, dtype);
    const Tensor y = input({4, 64}, dtype);
    const Tensor mask = input({4, 64}, DType::Bool);
    // Zero is a literal, and so is what a reducer's functions make of any other number.
    explain(x + 0, x - 0, x * 0, x + -0.0, x - -0.0, -(-x), where(mask, x, x), maximum(x, x), x / y,
            maximum(x, y.amax(1, true)), x < y);
    explain((input({1 << 20}, dtype).to(DType::Float32) * input({1 << 20}, dtype).to(DType::Float32)).to(dtype));
    const Reducer odd("odd", {0}, [](const Tensors& a, const Tensors& b) -> Tensors {
      const Tensor yes = zeros_like(a[0]) == 0;
      return {where(yes & (a[0] < b[0]), where(yes, a[0] * 1, b[0]), where(!yes, a[0], b[0]))};
    });
    explain(reduce({x}, odd, {.dim = 1}));
  }
  const auto kinds = {DType::Bool,  DType::UInt8,   DType::Int8,     DType::Int16,   DType::Int32,
                      DType::Int64, DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};
  for (const DType from : kinds) {
    Tensors round_trips;
    for (const DType through : kinds) round_trips.push_back(input({8}, from).to(through).to(from));
    explain(round_trips);
  }
  explain(rand({64}, DType::Float32, kSim, 1));
}

void explain_indexing() {
  for (const int64_t size : {2, 3, 7, 64, 641, 50257, (1 << 26) - 1}) {
    explain(input({size}).expand({5, size}) + input({5, 1}).expand({5, size}).flatten().flip(0).reshape({5, size}));
    explain(input({size}).expand({3, size}).reshape({size, 3}).sum(1));
  }
  explain(input({64, 1027}).flip(1).cumsum(1), input({512, 512}).var(1), input({4096, 64}).sum(0));
  const Tensor position = arange(kLength, DType::Int64, kSim);
  explain(pad(input({kLength}), {2, 1}), position.flip(0) <= position);
  explain(input({4, 300}).index_select(1, input({9}, DType::Int32)), searchsorted(input({300}), input({9})));
  // Where no tile is masked, the counts of a variance are literals.
  explain(pin(input({8, 32}).var(0), RegisterLayout::parse("[vector 4, lane 8][lane 4, register 2]")));
}

void explain_dependent_reductions() {
  const Tensor x = input({2, kLength});
  const Tensor y = input({2, kLength});
  const Tensor weight = exp(x - x.amax(1, true));
  const Tensor log_p = x.log_softmax(1);
  const Tensor shifted = x - x.amax(1, true);
  const Tensor t = input({2, 1});
  for (const Tensor& summand :
       {weight, weight * y, -weight * y * x / weight.sum(1, true), exp(x - x.logsumexp(1, true)),
        weight * (x - x.amax(1, true)), x.softmax(1) * log_p, exp(log_p) * (y - log_p),
        exp(log_p) * (log_p - y.log_softmax(1)), x.softmax(1) * y * -log_p, exp2(shifted), exp10(shifted) * y,
        exp(shifted / 0.7), exp(shifted * -0.125) * y, exp(shifted * t - t), exp(-shifted / 9),
        exp(shifted / t) * (shifted / t - log(weight.sum(1, true))), (log_p + y) * (y * x.softmax(1))}) {
    explain(summand.sum(1));
  }
  const Tensor dx = x - x.mean(1, true);
  explain(pin(exp(shifted * 2).sum(1), RegisterLayout::parse("[][vector 4, lane 32]")));
  for (const Tensor& other : {dx, y - y.mean(1, true), y - y.sum(1, true) * 0.5}) explain((dx * other).sum(1));
}

struct Firing {
  UOp before;
  UOp after;
};

/// What each rule did, by its name, leaving out tensors that would take long to evaluate.
const std::map<std::string, std::vector<Firing>>& firings() {
  static const auto all = [] {
    std::map<std::string, std::vector<Firing>> by_rule;
    const RuleObserver observer([&](const Rule& rule, const UOp& before, const UOp& after) {
      const bool is_small = std::ranges::all_of(before.src(), [](const UOp& u) { return u.size() <= 256; });
      if (is_small && !rule.name.empty()) by_rule[rule.name].push_back({before, after});
    });
    explain_operators();
    explain_products();
    explain_algebra();
    explain_indexing();
    explain_dependent_reductions();
    return by_rule;
  }();
  return all;
}

void for_each_firing(const RuleSet& rules, const std::function<void(const Firing&)>& check) {
  for (const Rule& rule : rules.rules()) {
    INFO("rule ", rule.name);
    CHECK_MESSAGE(firings().contains(rule.name), "no program fires it");
    if (firings().contains(rule.name)) std::ranges::for_each(firings().at(rule.name), check);
  }
}

bool is_users_scalar(const UOp& u) { return u.is(Op::DefineVar) && u.arg<arg::Var>().role == arg::Var::Role::Scalar; }

Elements encoded(const Values& values, DType dtype, const Dims& shape) {
  Elements elements{shape};
  for (const double value : values) elements.bits.push_back(encode(value, dtype));
  return elements;
}

Values decoded(const Elements& elements, DType dtype) {
  Values values;
  for (const Bits bits : elements.bits) values.push_back(decode(bits, dtype));
  return values;
}

/// Special values half of the time, and any bits otherwise. An index is any that a narrow program can hold.
Bits any_value(DType dtype, std::mt19937_64& random) {
  const Bits bits = random();
  if (dtype == DType::Index) return (bits % 2 == 0 ? 0 : (1 << 30) - 1) ^ (random() >> (34 + bits / 2 % 30));
  if (dtype == DType::Bool) return bits % 2;
  if (random() % 2 == 0) return read_element(&bits, dtype);
  const std::array special = {encode(0.0, dtype),  encode(-0.0, dtype),   encode(1.0, dtype),
                              encode(-1.0, dtype), encode(kNan, dtype),   lowest_of(dtype),
                              highest_of(dtype),   highest_of(dtype) - 1, Bits{1}};
  return special.at(bits % special.size());
}

/// The nodes that the two sides share are the variables of the equation.
Verdict agree_to_the_bit(const Firing& firing) {
  constexpr int64_t kSamples = 400;
  const auto is_opaque = [&](const UOp& u) {
    return !is_elementwise(u.op()) && !u.is(Op::Const) && (!u.is(Op::DefineVar) || is_users_scalar(u)) &&
           u != firing.before;
  };
  const std::vector<UOp> kept = toposort({&firing.after, 1}, is_opaque);
  const auto is_kept = [&](const UOp& u) { return !u.src().empty() && std::ranges::count(kept, u) > 0; };
  const std::vector<UOp> old = toposort({&firing.before, 1}, [&](const UOp& u) { return is_opaque(u) || is_kept(u); });
  std::mt19937_64 random(1);
  Evaluator value([&](const UOp& u) -> std::optional<Elements> {
    if (!is_opaque(u) && !(is_kept(u) && std::ranges::count(old, u) > 0)) return std::nullopt;
    Elements samples{{kSamples}};
    for (int64_t i = 0; i < kSamples; ++i) samples.bits.push_back(any_value(u.dtype(), random));
    return samples;
  });
  const DType dtype = firing.before.dtype();
  if (firing.after.dtype() != dtype) return {"the dtype changes"};
  const Elements before = value(firing.before);
  const Elements after = value(firing.after);
  for (int64_t i = 0; i < kSamples; ++i) {
    const Bits a = before.broadcast_at(i, {kSamples});
    const Bits b = after.broadcast_at(i, {kSamples});
    if (a == b || (std::isnan(decode(a, dtype)) && std::isnan(decode(b, dtype)))) continue;
    return {absl::StrCat(type_string(firing.before), " ", label(firing.before), " was ", decode(a, dtype), " and is ",
                         decode(b, dtype))};
  }
  return {};
}

/// Lowering fires a rule on the same form thousands of times.
std::string form_of(const UOp& u, int depth) {
  std::string form = absl::StrCat(short_name_of(u.dtype()), " ", name_of(u.op()));
  if (u.is(Op::Const) && u.dtype() != DType::Index) absl::StrAppend(&form, u.arg<Bits>());
  if (u.is(Op::DefineVar)) absl::StrAppend(&form, u.arg<arg::Var>().value);
  for (size_t i = 0; depth > 0 && i < u.src().size(); ++i)
    absl::StrAppend(&form, "(", form_of(u.src(i), depth - 1), ")");
  return form;
}

/// A way to spoil ordinary values: the element `i` of `count` becomes what this returns.
struct Spoiler {
  const char* name;
  double (*spoil)(double x, int64_t i, int64_t count);
  /// How much more error a variance may have: a mean near 10,000 is rounded at that size, beside deviations of 2.
  double conditioning = 1;
};
constexpr std::array<Spoiler, 11> kSpoilers = {{
    {"ordinary", [](double x, int64_t, int64_t) { return x; }},
    {"equal", [](double, int64_t, int64_t) { return -2.5; }},
    {"zeros", [](double x, int64_t i, int64_t) { return i % 3 == 1 ? x : std::copysign(0.0, x); }},
    {"offset", [](double x, int64_t, int64_t) { return x + 1e4; }, 500},
    {"NaN", [](double x, int64_t i, int64_t) { return i % 9 == 4 ? kNan : x; }},
    {"one +inf", [](double x, int64_t i, int64_t count) { return i == count / 2 ? kInf : x; }},
    {"+inf first", [](double x, int64_t i, int64_t) { return i == 0 ? kInf : x; }},
    {"both infinities", [](double x, int64_t i, int64_t) { return i % 4 == 1 ? std::copysign(kInf, x) : x; }},
    {"masked head", [](double x, int64_t i, int64_t count) { return i < count / 2 ? -kInf : x - 1e4; }, 500},
    {"masked tail", [](double x, int64_t i, int64_t count) { return i > count / 2 ? -kInf : x; }},
    {"all masked", [](double, int64_t, int64_t) { return -kInf; }},
}};

Elements spoiled(const Spoiler& spoiler, DType dtype, const Dims& shape, unsigned seed) {
  Values values = random_array({product(shape)}, seed, 0, 2).values;
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = spoiler.spoil(values[i], i, std::ssize(values));
  return encoded(values, dtype, shape);
}

Values reference_of(const UOp& composite, const Values& x) {
  const auto [axes, parameter] = composite.arg<arg::Composite>();
  const Dims& shape = composite.src(0).shape();
  std::vector<int64_t> dims;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (has_axis(axes, axis)) dims.push_back(axis);
  }
  const char* norm = parameter == 1 ? "l1_norm" : parameter == 2 ? "l2_norm" : "inf_norm";
  const char* name = composite.is(Op::Norm) ? norm : name_of(composite.op());
  return reference(name, {{shape.begin(), shape.end()}, x}, dims, true, parameter)[0].values;
}

/// A few units in the last place, of results and of the values of about 1 that they are made from.
double rounding_of(DType dtype) {
  return dtype == DType::Float64 ? 2e-14 : dtype == DType::Float32 ? 4e-6 : is_half(dtype) ? 0x1p-7 : 0;
}

void check_expansion(const Firing& firing) {
  const UOp& before = firing.before;
  INFO(label(before), " of ", type_string(before.src(0)));
  CHECK(firing.after.dtype() == before.dtype());
  for (const Spoiler& spoiler : kSpoilers) {
    INFO("values: ", std::string(spoiler.name));
    unsigned seed = 0;
    Evaluator value(
        [&](const UOp& u) {
          const bool is_input = is_composite(before.op()) ? u == before.src(0) : u.is(Op::DefineGlobal);
          return is_input ? std::optional(spoiled(spoiler, u.dtype(), u.shape(), ++seed)) : std::nullopt;
        },
        1, 3);
    const Elements expected =
        is_composite(before.op())
            ? encoded(reference_of(before, decoded(value(before.src(0)), before.src(0).dtype())), before.dtype(), {})
            : value(before);
    const bool centres = (before.is(Op::Var) || before.is(Op::Std)) && !is_half(before.dtype());
    const double error = rounding_of(before.dtype()) * (centres ? spoiler.conditioning : 1);
    CHECK(close(decoded(value(firing.after), before.dtype()), decoded(expected, before.dtype()), {error, error}));
  }
}

void check_merge(const Firing& firing) {
  const std::vector<UOp> nodes = toposort(firing.before);
  int64_t length = 0;
  for (const UOp& u : nodes) {
    const auto* axis = std::get_if<arg::Coordinate>(&u.arg());
    if (axis != nullptr && axis->axis == kElements) length = axis->extent;
  }
  INFO(listing(nodes));
  const DType dtype = firing.before.dtype();
  const bool centres =
      std::ranges::none_of(nodes, [](const UOp& u) { return u.op() >= Op::Exp && u.op() <= Op::Exp10; });
  for (const Spoiler& spoiler : kSpoilers) {
    for (const int64_t tile : {int64_t{1}, int64_t{4}, length}) {
      INFO("values: ", std::string(spoiler.name), ", in tiles of ", tile);
      Evaluator value(
          [&](const UOp& u) -> std::optional<Elements> {
            if (is_users_scalar(u)) return encoded({0.5}, u.dtype(), {});
            if (!u.is(Op::Load)) return std::nullopt;
            if (u.src(0).size() < length) return encoded({0.75}, u.dtype(), {});
            return spoiled(spoiler, u.dtype(), {length}, u.src(0).arg<arg::Global>().slot);
          },
          length, tile);
      double mass = 0;
      for (const double term : decoded(value(firing.before.src(0)), dtype)) mass += std::abs(term);
      const double error = rounding_of(dtype) * (centres ? spoiler.conditioning : 1);
      CHECK(close(decoded(value(firing.after), dtype), decoded(value(firing.before), dtype), {0, error * (1 + mass)}));
    }
  }
}

RuleSet exact_rules() { return simplify_rules() + legalize_rules() + division_rules(); }

TEST_CASE("rules: exact rules change no bit") {
  absl::flat_hash_set<std::string> seen;
  for_each_firing(exact_rules(), [&](const Firing& firing) {
    if (seen.insert(form_of(firing.before, 2)).second) CHECK(agree_to_the_bit(firing));
  });
}

TEST_CASE("rules: expansions compute the operators") {
  absl::flat_hash_set<std::string> seen;
  for_each_firing(expand_rules() + pair_rules(), [&](const Firing& firing) {
    if (seen.insert(label(firing.before) + type_string(firing.before.src(0))).second) check_expansion(firing);
  });
}

TEST_CASE("rules: one pass agrees with two") {
  absl::flat_hash_set<std::string> seen;
  for_each_firing(merge_rules(), [&](const Firing& firing) {
    if (seen.insert(listing(toposort(firing.before))).second) check_merge(firing);
  });
}

TEST_CASE("rules: a normal form has the value of its summand") {
  for_each_firing(normal_form_rules(), [&](const Firing& firing) {
    INFO(listing(toposort(firing.before)));
    const DType dtype = firing.before.dtype();
    unsigned seed = 0;
    Evaluator value([&](const UOp& u) {
      return u.is(Op::Param) ? std::optional(encoded(random_array({50}, ++seed, 1, 0.1).values, dtype, {50}))
                             : std::nullopt;
    });
    const double error = rounding_of(dtype);
    CHECK(close(decoded(value(firing.after), dtype), decoded(value(firing.before), dtype), {error, error}));
  });
}

TEST_CASE("rules: positions compare as before") {
  for_each_firing(range_rules(), [&](const Firing& firing) {
    INFO(listing(toposort(firing.before)));
    Evaluator value([&](const UOp& u) -> std::optional<Elements> {
      if (!u.is(Op::Affine)) return std::nullopt;
      Elements positions{{kLength}};
      const Index index(u);
      for (int64_t i = 0; i < kLength; ++i) {
        int64_t total = index.offset();
        for (const Index::Term& t : index.terms()) total += i / t.divisor % t.extent * t.stride;
        positions.bits.push_back(total);
      }
      return positions;
    });
    CHECK(value(firing.after).bits == value(firing.before).bits);
  });
}

TEST_CASE("rules: each has a name of its own, and none escapes these tests") {
  const RuleSet tested =
      exact_rules() + expand_rules() + pair_rules() + normal_form_rules() + merge_rules() + range_rules();
  std::set<std::string> names;
  for (const Rule& rule : tested.rules()) CHECK_MESSAGE(names.insert(rule.name).second, rule.name);
  for (const auto& fired : firings()) CHECK_MESSAGE(names.contains(fired.first), fired.first);
}

}  // namespace
}  // namespace onepass::testing
