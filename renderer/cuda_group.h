#pragma once

#include <span>
#include <string>

#include "uop/program.h"

/// One CUDA kernel that does the work of several independent ones, its members. Each block is one block of a member.
/// Members that differ only in their arguments have the same form.
///
/// Its one parameter is a table of 64-bit words: the number of members, a `table_entry` for each, and their arguments.
namespace onepass {

/// `end` follows the member's last block, and `arguments` is their place in the table.
constexpr Bits table_entry(Bits end, Bits arguments, Bits form) { return end | arguments << 32 | form << 48; }

/// `group` gives the name and the launch. The `forms` have no cluster, mailbox or requested shared memory.
std::string render_cuda_group(const Program& group, std::span<const Program* const> forms, size_t table_words);

}  // namespace onepass
