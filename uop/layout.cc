#include "uop/layout.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "uop/fail.h"

namespace onepass {
namespace {

constexpr std::array<const char*, kLevelCount> kLevelNames = {"vector",  "lane", "register", "warp",
                                                              "cluster", "grid", "loop"};

RegisterLayout::Digit parse_digit(absl::string_view text) {
  const std::vector<absl::string_view> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  const auto* name = std::find(kLevelNames.begin(), kLevelNames.end(), words.front());
  int64_t extent = 0;
  if (name == kLevelNames.end() || words.size() != 2 || !absl::SimpleAtoi(words[1], &extent)) {
    fail("layout: '", absl::StripAsciiWhitespace(text), "' is not a level and an extent; the levels are ",
         absl::StrJoin(kLevelNames, ", "));
  }
  return {extent, static_cast<Level>(name - kLevelNames.begin())};
}

}  // namespace

const char* name_of(Level level) { return kLevelNames.at(static_cast<size_t>(level)); }

RegisterLayout::RegisterLayout(const std::vector<std::vector<Digit>>& axes) {
  for (const std::vector<Digit>& digits : axes) {
    auto& extents = axes_.emplace_back();
    extents.fill(1);
    int64_t size = 1;
    for (const auto& [extent, level] : digits) {
      int64_t& slot = extents.at(static_cast<size_t>(level));
      if (extent < 1) fail("layout: ", name_of(level), " has extent ", extent, "; use 1 or more");
      if (slot != 1) fail("layout: ", name_of(level), " appears twice on one axis");
      if (__builtin_mul_overflow(size, extent, &size)) fail("layout: the extents of one axis overflow 64 bits");
      slot = extent;
    }
  }
}

RegisterLayout RegisterLayout::parse(const std::string& text) {
  std::vector<std::vector<Digit>> axes;
  absl::string_view rest = absl::StripAsciiWhitespace(text);
  while (!rest.empty()) {
    const bool opened = absl::ConsumePrefix(&rest, "[");
    const size_t close = rest.find(']');
    if (!opened || close == absl::string_view::npos) {
      fail("layout: cannot read '", text, "'; write it like [warp 4][vector 8, lane 32, register 4]");
    }
    auto& digits = axes.emplace_back();
    for (absl::string_view digit : absl::StrSplit(rest.substr(0, close), ',', absl::SkipWhitespace())) {
      digits.push_back(parse_digit(digit));
    }
    rest = absl::StripLeadingAsciiWhitespace(rest.substr(close + 1));
  }
  return RegisterLayout(axes);
}

int64_t RegisterLayout::step(int axis, Level level) const {
  int64_t product = 1;
  for (size_t below = 0; below < static_cast<size_t>(level); ++below) product *= axes_.at(axis)[below];
  return product;
}

RegisterLayout RegisterLayout::with(int axis, Level level, int64_t extent) const {
  RegisterLayout changed = *this;
  changed.axes_.at(axis)[static_cast<size_t>(level)] = extent;
  return changed;
}

RegisterLayout RegisterLayout::without(int axis) const {
  if (axis < 0 || axis >= rank()) fail("layout: axis ", axis, " does not exist in ", str());
  RegisterLayout rest = *this;
  rest.axes_.erase(rest.axes_.begin() + axis);
  return rest;
}

std::string RegisterLayout::str() const {
  std::string text;
  for (const auto& extents : axes_) {
    std::vector<std::string> digits;
    for (size_t level = 0; level < extents.size(); ++level) {
      if (extents[level] > 1) digits.push_back(absl::StrCat(kLevelNames[level], " ", extents[level]));
    }
    absl::StrAppend(&text, "[", absl::StrJoin(digits, ", "), "]");
  }
  return text;
}

}  // namespace onepass
