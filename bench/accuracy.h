#pragma once

namespace onepass::bench {

/// Prints, as a Markdown table, the worst error of each math function in float32 on the default device, with and
/// without `fastmath`, against float64 on the host.
void report_accuracy();

}  // namespace onepass::bench
