"""The benchmark's Python side: timing other systems, and publishing the results."""
