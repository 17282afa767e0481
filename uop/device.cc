#include "uop/device.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "uop/fail.h"

namespace onepass {

Device Device::parse(const std::string& name) {
  if (name == "cpu") return cpu();
  if (name == "sim") return sim();
  if (name == "cuda") return cuda();
  absl::string_view rest = name;
  int index = 0;
  if (absl::ConsumePrefix(&rest, "cuda:") && absl::SimpleAtoi(rest, &index) && index >= 0) return cuda(index);
  fail("there is no device '", name, "'; use cpu, sim, cuda or cuda:N");
}

std::string Device::str() const {
  if (kind == Kind::Cuda) return absl::StrCat("cuda:", index);
  const char* name = kind == Kind::Cpu ? "cpu" : "sim";
  return index == 0 ? name : absl::StrCat(name, ":", index);
}

}  // namespace onepass
