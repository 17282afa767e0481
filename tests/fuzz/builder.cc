#include "tests/fuzz/builder.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <map>
#include <numeric>

namespace onepass::fuzz {
namespace {

using enum DType;

/// Around the sizes of vectors, warps and blocks.
constexpr auto kSizes = std::to_array<int64_t>({1,   2,   3,   4,   5,   6,    7,    8,    9,    12,   16,   17,
                                                24,  31,  32,  33,  48,  64,   65,   96,   100,  127,  128,  130,
                                                255, 256, 257, 384, 515, 1000, 1024, 1031, 2048, 3001, 4096, 8200});

std::string text_of(DType dtype) {
  constexpr std::array kNames = {"Bool",    "UInt8",    "Int8",    "Int16",   "Int32",        "Int64",
                                 "Float16", "BFloat16", "Float32", "Float64", "Float8E4M3FN", "Float8E5M2"};
  return absl::StrCat("DType::", kNames.at(static_cast<size_t>(dtype)));
}

std::string text_of(const Shape& shape) { return absl::StrCat("Shape{", absl::StrJoin(shape, ", "), "}"); }

std::string text_of(Real value, DType dtype) {
  if (dtype == Bool) return value != 0 ? "true" : "false";
  if (!std::isfinite(value)) return std::isnan(value) ? "NAN" : value < 0 ? "-INFINITY" : "INFINITY";
  const bool is_short = value == std::trunc(value) && std::abs(value) < 1e9;
  if (!is_float(dtype)) return absl::StrFormat("%.0Lf%s", value, is_short ? "" : ".0L");
  return is_short ? absl::StrFormat("%.1Lf", value) : absl::StrFormat("%.17Lg", value);
}

Real number_of(const Value& number) { return number.array[0].is_nan() ? NAN : number.array[0].low; }

std::string text_of(const Value& value) {
  return value.step < 0 ? text_of(number_of(value), value->dtype()) : absl::StrCat("t", value.step);
}

Scalar scalar_of(const Value& number) {
  if (is_float(number->dtype())) return static_cast<double>(number_of(number));
  if (number->dtype() == Bool) return number_of(number) != 0;
  return static_cast<int64_t>(number_of(number));
}

/// `code` with values in place of its names.
std::string text_of(const Code& code, const std::vector<Value>& operands, const Arguments& arguments) {
  const auto& [dims, sizes, i, j, k, n, p, q, dtype] = arguments;
  std::map<std::string, std::string> names = {
      {"dims", text_of(dims)},     {"sizes", text_of(sizes)},   {"i", absl::StrCat(i)},
      {"j", absl::StrCat(j)},      {"k", absl::StrCat(k)},      {"n", absl::StrCat(n)},
      {"p", p ? "true" : "false"}, {"q", q ? "true" : "false"}, {"dtype", text_of(dtype)}};
  for (size_t at = 0; at < operands.size(); ++at) {
    names[{"xyz"[at]}] = names[{"abc"[at]}] = text_of(operands[at]);
    if (operands[at].step < 0) names["number"] = text_of(operands[at]);
  }
  const auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  std::string text;
  for (std::string_view rest = code.text; !rest.empty();) {
    const std::string word(rest.begin(), std::max(std::ranges::find_if_not(rest, is_in_word), rest.begin() + 1));
    text += names.contains(word) ? names.at(word) : word;
    rest.remove_prefix(word.size());
  }
  return text;
}

/// What changes no value, but ends a kernel.
void apply_boundary(Builder& program) {
  const Value x = program.any();
  if (program.choose().chance(50)) {
    program.emit(CODE(a.realize()), {x}, {}, x.array);
  } else {
    program.emit(program.choose().chance(20) ? CODE(tune(a)) : CODE(a.to(Device::cpu()).to(device).clone()), {x}, {},
                 x->clone());
  }
}

void apply_input(Builder& program) { program.new_input(); }

void apply_any(Builder& program) {
  struct Weighted {
    void (*apply)(Builder&);
    int percent;
  };
  static constexpr auto kMoves = std::to_array<Weighted>(
      {{apply_elementwise, 10},    {apply_product, 3},  {apply_pairs, 5},     {apply_crossing, 3}, {apply_cast, 4},
       {apply_where, 3},           {apply_view, 9},     {apply_indexing, 7},  {apply_scatter, 4},  {apply_operator, 11},
       {apply_selection, 5},       {apply_reducer, 7},  {apply_mergeable, 6}, {apply_assign, 6},   {apply_boundary, 3},
       {apply_input, 2},           {apply_identity, 3}, {apply_scramble, 3},  {apply_update, 2},   {apply_chain, 2},
       {apply_weighted_product, 2}});
  int64_t percentile = program.choose().below(100);
  std::ranges::find_if(kMoves, [&](const Weighted& move) { return (percentile -= move.percent) < 0; })->apply(program);
}

}  // namespace

Steps Builder::build(Recipe& recipe, std::mt19937_64* random) {
  Builder program;
  for (Move& move : recipe) {
    Choices& choose = program.choices_.emplace(move, random);
    const bool is_output = choose.chance(15);
    (program.values_.empty() ? apply_input : apply_any)(program);
    if (is_output) program.make_output(program.values_.back().value);
    choose.finish();
  }
  for (const Known& known : program.values_) {
    if (!known.used) program.make_output(known.value);
  }
  return std::move(program.steps_);
}

Value Builder::record(Step step, Array expected) {
  constexpr int64_t kValuesPerMove = 512;
  const int64_t id = std::max(choose().id() * kValuesPerMove, values_.empty() ? 0 : values_.back().id + 1);
  values_.push_back({id, {std::move(expected), static_cast<int>(steps_.size())}});
  steps_.push_back(std::move(step));
  return values_.back().value;
}

Value Builder::emit(Code code, const std::vector<Value>& operands, const Arguments& arguments, Array expected) {
  for (Known& known : values_) known.used |= std::ranges::count(operands, known.value.step, &Value::step) > 0;
  const auto run = [=](const Tensors& earlier, Device device) {
    Operands given;
    for (size_t at = 0; at < operands.size(); ++at) {
      if (operands[at].step >= 0) {
        given.xyz.at(at) = given.abc.at(at) = earlier[operands[at].step];
      } else {
        given.xyz.at(at) = given.number = scalar_of(operands[at]);
      }
    }
    return code.run(given, arguments, device);
  };
  return record({text_of(code, operands, arguments), run}, std::move(expected));
}

std::optional<Value> Builder::find(Filter filter) {
  std::vector<int64_t> ids;
  std::vector<const Value*> accepted;
  for (const Known& known : values_) {
    if (!filter(known.value.array)) continue;
    ids.push_back(known.id);
    accepted.push_back(&known.value);
  }
  return ids.empty() ? std::nullopt : std::optional(*accepted[choose().recent(ids)]);
}

Value Builder::any() {
  // Left alone, programs would soon be working on nothing but the scalars that reductions give.
  const int64_t least = choose().chance(60) ? 8 : 0;
  return find([&](const Array& x) { return x.size() >= least; }).value_or(values_.back().value);
}

Value Builder::any_with_axes() {
  Value x = any();
  return x->rank() > 0 ? x : emit(CODE(a.unsqueeze(0)), {x}, {}, x->reshape({1}));
}

Value Builder::partner(const Array& x, DType dtype, bool within) {
  const auto fits = [&](const Array& y) {
    const std::optional<Shape> shape = broadcast(x.shape(), y.shape());
    return shape && (within ? *shape == x.shape() : count_of(*shape) <= kMostElements);
  };
  if (!choose().chance(35)) {
    if (const std::optional<Value> earlier = find(fits)) return converted(*earlier, dtype);
  }
  Shape shape = x.shape();
  if (choose().chance(50)) {
    for (int64_t& size : shape) size = choose().chance(50) ? 1 : size;
    shape.erase(shape.begin(), shape.begin() + (choose().chance(30) ? choose().below(x.rank() + 1) : 0));
  }
  return new_input(shape, dtype);
}

Value Builder::operand(const Array& x, DType dtype, bool within) {
  return choose().chance(75) ? partner(x, dtype, within) : number(dtype);
}

// Its dtype holds it exactly, so promotion plays no part. Only an 8-bit float has to round one of these.
Value Builder::number(DType dtype) {
  constexpr auto kNumbers =
      std::to_array<Real>({1, 0, 2, 3, 7, 100, -1, -3, 0.5, -0.0L, 0.375, -INFINITY, INFINITY, NAN});
  const int64_t count = is_float(dtype) ? std::ssize(kNumbers) : dtype == Bool ? 2 : is_unsigned(dtype) ? 6 : 8;
  return {{dtype, {}, {Cell::of(round_to(dtype, kNumbers.at(choose().below(count))))}}};
}

Value Builder::converted(const Value& x, DType dtype) {
  return x->dtype() == dtype ? x : emit(CODE(a.to(dtype)), {x}, {.dtype = dtype}, x->to(dtype));
}

Value Builder::floating(const Value& x) { return is_float(x->dtype()) ? x : converted(x, Float32); }

DType Builder::any_dtype() {
  return choose().one_of({Float32, Float32, Float32, Float32, BFloat16, BFloat16, Float16, Float64, Int32, Int32, Int64,
                          Int16, Int8, UInt8, Bool});
}

Shape Builder::any_order(int64_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 0; i + 1 < rank; ++i) std::swap(order[i], order[choose().between(i, rank - 1)]);
  return order;
}

int64_t Builder::any_axis(const Array& x) {
  if (choose().chance(35) || last_axis_from_end_ > x.rank()) last_axis_from_end_ = choose().between(1, x.rank());
  const int64_t axis = x.rank() - last_axis_from_end_;
  // Along an axis of one element there is little to get wrong.
  const bool is_trivial = x.shape()[axis] == 1 && choose().chance(85);
  return is_trivial ? std::ranges::max_element(x.shape()) - x.shape().begin() : axis;
}

Value Builder::new_input() {
  const int64_t rank = choose().one_of({1, 2, 2, 2, 2, 2, 3, 3, 3, 4});
  Shape shape(rank);
  int64_t room = choose().one_of({int64_t{200}, int64_t{2000}, int64_t{4000}, kMostElements});
  for (int64_t left = rank; const int64_t axis : any_order(rank)) {
    const int64_t share = --left > 0 && room >= 8 ? room / (2 * left) : room;
    shape[axis] = choose().one_of(std::span(kSizes.begin(), std::ranges::upper_bound(kSizes, share)));
    room /= shape[axis];
  }
  if (choose().chance(1)) shape[choose().below(rank)] = 0;
  return new_input(shape, any_dtype());
}

Value Builder::new_data(const std::vector<Real>& values, std::string call, const Shape& shape, DType dtype) {
  constexpr size_t kMostPrinted = 24;
  if (values.size() <= kMostPrinted) {
    call = absl::StrCat("{", absl::StrJoin(values, ", ", [&](std::string* out, Real v) { *out += text_of(v, dtype); }),
                        "}");
  }
  Array::Cells cells(values.size());
  std::ranges::transform(values, cells.begin(), Cell::of);
  return record({absl::StrCat("input(", call, ", ", text_of(shape), ", ", text_of(dtype), ", device)"),
                 [=](const Tensors& /*earlier*/, Device device) { return input(values, shape, dtype, device); }},
                {dtype, shape, std::move(cells)});
}

Value Builder::new_indices(const Shape& shape, int64_t size) {
  const int64_t seed = choose().below(1000);
  return new_data(sample_below(size, seed, count_of(shape)),
                  absl::StrCat("sample_below(", size, ", ", seed, ", ", count_of(shape), ")"), shape,
                  choose().one_of({Int64, Int32}));
}

Value Builder::new_input(const Shape& shape, DType dtype, std::optional<Data> data) {
  using enum Data;
  if (!data) {
    data = choose().one_of({Whole, Whole, Whole, Normal, Normal, Normal, Negative, Factors, Sparse, Offset, Masked,
                            Least, Spiked, Spiked, Special});
  }
  const int64_t seed = choose().below(1000);
  const auto filled = [&](const Shape& sizes) {
    const int64_t count = count_of(sizes);
    return new_data(sample(*data, seed, count, dtype),
                    absl::StrCat("sample(Data::", kDataNames.at(static_cast<size_t>(*data)), ", ", seed, ", ", count,
                                 ", ", text_of(dtype), ")"),
                    sizes, dtype);
  };
  if (count_of(shape) == 0 || !choose().chance(40)) return filled(shape);

  // The axes lie in memory in any order, with gaps, and some backwards. There is a margin on either side.
  const bool is_shuffled = choose().chance(50);
  const Shape order = any_order(is_shuffled ? std::ssize(shape) : 0);
  Shape strides(shape.size());
  int64_t first = choose().below(9);
  int64_t span = choose().chance(15) ? 2 : 1;
  for (size_t i = shape.size(); i-- > 0;) {
    const size_t axis = is_shuffled ? order[i] : i;
    strides[axis] = choose().chance(15) ? -span : span;
    if (strides[axis] < 0) first += span * (shape[axis] - 1);
    span = span * shape[axis] + (choose().chance(30) ? choose().between(1, 8) : 0);
  }
  const Value memory = filled({span + 16});
  values_.pop_back();
  steps_.back().lends_memory = true;
  make_output(memory);
  return emit(CODE(borrow(a, i, sizes, dims)), {memory}, {.dims = strides, .sizes = shape, .i = first},
              memory->view(shape, [&](const Shape& at) {
                return Shape{std::inner_product(at.begin(), at.end(), strides.begin(), first)};
              }));
}

}  // namespace onepass::fuzz
