#include "renderer/cuda_group.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/substitute.h>

#include "renderer/render.h"

namespace onepass {
namespace {

constexpr const char* kGroupKernel = R"(
struct Table { unsigned long long word[$0]; };
struct Address {
  unsigned long long word;
  template <class T> __device__ operator T*() const { return (T*)__cvta_global_to_generic(word); }
};
struct Number {
  unsigned long long word;
  template <class T> __device__ operator T() const { T value; memcpy(&value, &word, sizeof value); return value; }
};

extern "C" __global__ void __launch_bounds__($1)
$2(const __grid_constant__ Table table) {
  int member = 1;
  for (int last = table.word[0]; member < last;) {
    const int middle = (member + last) / 2;
    if (blockIdx.x < (unsigned)table.word[middle]) last = middle; else member = middle + 1;
  }
  const uint3 block = {blockIdx.x - (member > 1 ? (unsigned)table.word[member - 1] : 0), 0, 0};
  const int at = table.word[member] >> 32 & 0xffff;
  const int form = table.word[member] >> 48;
$3}
)";

}  // namespace

std::string render_cuda_group(const Program& group, std::span<const Program* const> forms, size_t table_words) {
  std::string functions;
  std::string calls;
  for (size_t form = 0; form < forms.size(); ++form) {
    Program member = *forms[form];
    member.is_member = true;
    absl::StrAppend(&functions, "namespace form", form, " {\n", render_cuda(member), "}\n");
    absl::StrAppend(&calls, "  ", form > 0 ? "else " : "",
                    form + 1 < forms.size() ? absl::StrCat("if (form == ", form, ") ") : "", "{ ");
    if (member.launch.threads < group.launch.threads)
      absl::StrAppend(&calls, "if (threadIdx.x < ", member.launch.threads, ") ");
    absl::StrAppend(&calls, "form", form, "::", member.name, "(block");
    for (size_t i = 0; i < member.params.size(); ++i)
      absl::StrAppend(&calls, member.params[i].is(Op::DefineGlobal) ? ", Address" : ", Number", "{table.word[at + ", i,
                      "]}");
    calls += "); }\n";
  }
  const int resident = group.launch.resident_blocks;
  const std::string bounds = absl::StrCat(group.launch.threads, resident > 0 ? absl::StrCat(", ", resident) : "");
  return functions + absl::Substitute(kGroupKernel, table_words, bounds, group.name, calls);
}

}  // namespace onepass
