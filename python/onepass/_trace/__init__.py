"""Functions that are traced once and replayed on the arrays of another library. Nothing here needs PyTorch."""
