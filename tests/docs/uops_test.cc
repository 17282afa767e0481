#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <doctest/doctest.h>

#include <fstream>
#include <map>

#include "uop/check.h"

namespace onepass::testing {
namespace {

TEST_CASE("docs: uops.md gives every op the stages that the checker does") {
  std::map<std::string, std::string> documented;
  std::ifstream page("docs/uops.md");
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| `")) continue;
    const std::vector<std::string> cells = absl::StrSplit(line, '|');
    for (const auto name : absl::StrSplit(cells[1], absl::ByAnyChar("`, "), absl::SkipEmpty())) {
      documented[absl::AsciiStrToLower(name)] = std::string(absl::StripAsciiWhitespace(cells[2]));
    }
  }
  CHECK(documented.size() == kOpCount);
  for (int number = 0; number < kOpCount; ++number) {
    const auto op = static_cast<Op>(number);
    std::string stages;
    for (int stage = 0; stage <= static_cast<int>(Stage::Lowered); ++stage) {
      if (exists_at(static_cast<Stage>(stage), op)) stages += {' ', "CEFL"[stage]};
    }
    INFO(std::string(name_of(op)));
    REQUIRE(documented.contains(name_of(op)));
    CHECK(documented.at(name_of(op)) == std::string(absl::StripAsciiWhitespace(stages)));
  }
}

}  // namespace
}  // namespace onepass::testing
