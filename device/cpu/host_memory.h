#pragma once

#include "device/runtime.h"

namespace onepass::cpu {

/// Uninitialised and aligned to a cache line. Large blocks are recycled, since fresh pages cost more to fault in than
/// a kernel takes to fill them.
std::shared_ptr<Memory> allocate_host(size_t bytes);
/// For a large block of someone else's, which would otherwise take a page fault for every 4 KiB.
void prefer_huge_pages(const Memory& memory);

}  // namespace onepass::cpu
