// The functions that make new tensors, under PyTorch's names and keywords.

#include "python/bindings/scope.h"

namespace onepass::python {
namespace {

constexpr const char* kSize = "*size: int | collections.abc.Sequence[int], ";
constexpr const char* kPlace =
    "dtype: onepass._types.DType | str | None = None, device: Device | str | None = None, requires_grad: bool = False";

Tensor marked_if(bool marked, const Tensor& x) { return marked ? x.requires_grad_() : x; }

void bind_filling(nb::module_& module) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  const auto requires_grad = "requires_grad"_a = false;
  for (const auto& [name, f, doc] : Table<Tensor(const Shape&, DType, Device)>{
           {"empty", empty, "Uninitialised memory, allocated now; float32 by default."},
           {"zeros", zeros, "Zeros, float32 by default. They take no memory unless they are realized."},
           {"ones", ones, "Ones, float32 by default. They take no memory unless they are realized."},
       }) {
    const std::string signature = std::string("def ") + name + "(" + kSize + kPlace + ") -> Tensor";
    const auto function = [f = f](const nb::args& size, const MaybeDType& type, const MaybeDevice& place, bool marked) {
      const Shape shape = shape_in(size);
      const Device on = or_default(place);
      return unlocked([&] { return marked_if(marked, f(shape, parsed(type).value_or(DType::Float32), on)); });
    };
    module.def(name, function, "size"_a, dtype, device, requires_grad, nb::sig(signature.c_str()), doc);
  }
  module.def(
      "full",
      [](const Integers& shape, Scalar value, const MaybeDType& type, const MaybeDevice& place, bool marked) {
        return marked_if(marked, full(shape, value, parsed(type), or_default(place)));
      },
      "size"_a, "fill_value"_a, nb::kw_only(), dtype, device, requires_grad,
      "One value everywhere. The dtype is by default bool, int64 or float32, like the value.");
  const char* counting =
      "start, start + step, ... up to but without `end`; given one number, from 0 up to that. The dtype is by\n"
      "default float32 if any of the three is a float, else int64.";
  module.def(
      "arange",
      [](Scalar start, const std::optional<Scalar>& end, Scalar step, const MaybeDType& type, const MaybeDevice& place,
         bool marked) {
        return marked_if(marked,
                         arange(end ? start : Scalar(0), end.value_or(start), step, parsed(type), or_default(place)));
      },
      "start"_a, "end"_a = nb::none(), "step"_a = 1, nb::kw_only(), dtype, device, requires_grad, counting);
  module.def(
      "arange",
      [](Scalar end, const MaybeDType& type, const MaybeDevice& place, bool marked) {
        return marked_if(marked, arange(end, parsed(type), or_default(place)));
      },
      nb::kw_only(), "end"_a, dtype, device, requires_grad, counting);

  const auto like = [](const Tensor& x, Scalar value, const MaybeDType& type, const MaybeDevice& place, bool marked) {
    if (!place) return marked_if(marked, full_like(type ? x.to(DType(*type)) : x, value));
    return marked_if(marked, full(x.shape(), value, parsed(type).value_or(x.dtype()), *place));
  };
  module.def("full_like", like, "input"_a, "fill_value"_a, nb::kw_only(), dtype, device, requires_grad,
             "`full` with the shape of `input`, and by default its dtype and device. It works inside a Reducer too.");
  for (const int value : {0, 1}) {
    module.def(
        value == 0 ? "zeros_like" : "ones_like",
        [=](const Tensor& x, const MaybeDType& type, const MaybeDevice& place, bool marked) {
          return like(x, value, type, place, marked);
        },
        "input"_a, nb::kw_only(), dtype, device, requires_grad,
        value == 0 ? "`full_like` with 0." : "`full_like` with 1.");
  }
}

/// PyTorch's own seeds, which a caller may pass on, go up to 2^64.
int64_t seed_bits(nb::handle integer) {
  const uint64_t bits = PyLong_AsUnsignedLongLongMask(integer.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return static_cast<int64_t>(bits);
}

Seed seed_in(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  const std::optional<Operand> operand = operand_in(object);
  return operand ? *operand : Operand(seed_bits(object));
}

void bind_random(nb::module_& module) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  const auto requires_grad = "requires_grad"_a = false;
  const auto seed = "seed"_a = nb::none();
  const std::string seed_and_result = ", seed: Tensor | int | None = None) -> Tensor";
  const std::string seeding =
      "\n\nA kernel generates the elements that it uses. `seed` is an integer or a 0-d int64 tensor, and always gives\n"
      "the same numbers. Without one, each call takes the next seed of the process, which `jit` refuses.";
  for (const auto& [name, f, doc] : Table<Tensor(const Shape&, DType, Device, const Seed&)>{
           {"rand", onepass::rand, "Uniform in [0, 1), with the same bits on every device; float32 by default."},
           {"randn", randn, "Normal, with mean 0 and variance 1; float32 by default."},
       }) {
    const std::string signature = std::string("def ") + name + "(" + kSize + kPlace + seed_and_result;
    const auto of_size = [f = f](const nb::args& size, const MaybeDType& type, const MaybeDevice& place, bool marked,
                                 nb::handle given) {
      const Seed key = seed_in(given);
      const Shape shape = shape_in(size);
      const Device on = or_default(place);
      return unlocked([&] { return marked_if(marked, f(shape, parsed(type).value_or(DType::Float32), on, key)); });
    };
    const auto like = [f = f](const Tensor& x, const MaybeDType& type, const MaybeDevice& place, bool marked,
                              nb::handle given) {
      const Seed key = seed_in(given);
      const Device on = place ? Device(*place) : x.device();
      return unlocked([&] { return marked_if(marked, f(x.shape(), parsed(type).value_or(x.dtype()), on, key)); });
    };
    module.def(name, of_size, "size"_a, dtype, device, requires_grad, seed, nb::sig(signature.c_str()),
               (doc + seeding).c_str());
    const std::string like_name = std::string(name) + "_like";
    const std::string like_signature =
        std::string("def ") + name + "_like(input: Tensor, *, " + kPlace + seed_and_result;
    module.def(like_name.c_str(), like, "input"_a, nb::kw_only(), dtype, device, requires_grad, seed,
               nb::sig(like_signature.c_str()),
               ("`" + std::string(name) + "` with the shape of `input`, and by default its dtype and device.").c_str());
  }
  const auto restart = [](nb::handle integer) { manual_seed(seed_bits(integer)); };
  module.def("manual_seed", restart, "seed"_a, nb::sig("def manual_seed(seed: int) -> None"),
             "Restarts the seeds of the process, which until then differ from run to run.");
}

}  // namespace

void bind_creation(nb::module_& module) {
  bind_filling(module);
  bind_random(module);
}

}  // namespace onepass::python
