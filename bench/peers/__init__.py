"""Times PyTorch, JAX and tinygrad on the inputs that onepass had, with the stopwatch that timed it."""
