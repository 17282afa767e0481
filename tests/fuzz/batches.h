#pragma once

#include <cstdint>
#include <string>

#include "uop/device.h"

namespace onepass::fuzz {

/// Runs a random program that treats each item of a batch by itself, with batch invariance: on a batch, on a part of it
/// and on one item, each at another alignment. Empty if an item has the same bits in all three; else what differs.
std::string check_batches(uint64_t seed, Device device);

}  // namespace onepass::fuzz
