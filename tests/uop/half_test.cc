#include <doctest/doctest.h>

#include <cmath>

#include "uop/scalar.h"

namespace onepass {
namespace {

TEST_CASE("half: every 16-bit float has its IEEE value, and floats round to the nearest with ties to even") {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const int fraction_bits = dtype == DType::Float16 ? 10 : 7;
    const int bias = dtype == DType::Float16 ? 15 : 127;
    const Bits one = Bits{1} << fraction_bits;
    const Bits infinity = (2 * bias + 1) * one;
    const auto defined_value = [&](Bits bits) {
      const auto units = static_cast<double>(bits < one ? bits : one + bits % one);
      return std::ldexp(units, std::max(static_cast<int>(bits / one), 1) - bias - fraction_bits);
    };
    const auto rounds_to = [&](double value, Bits bits) {
      return encode(value, dtype) == bits && encode(-value, dtype) == (bits | 0x8000);
    };
    int wrong = 0;
    for (Bits bits = 0; bits < infinity; ++bits) {
      const double value = defined_value(bits);
      const auto tie = static_cast<float>((value + defined_value(bits + 1)) / 2);
      const bool widens = decode(bits, dtype) == value && decode(bits | 0x8000, dtype) == -value;
      const bool rounds = rounds_to(value, bits) && rounds_to(std::nextafter(tie, 0.0F), bits) &&
                          rounds_to(tie, bits + bits % 2) && rounds_to(std::nextafter(tie, INFINITY), bits + 1);
      wrong += widens && rounds ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(decode(infinity, dtype) == INFINITY);
    CHECK(rounds_to(INFINITY, infinity));
    CHECK(std::isnan(decode(infinity + 1, dtype)));
    CHECK(encode(double{-NAN}, dtype) == 0x7fff);
  }
}

}  // namespace
}  // namespace onepass
