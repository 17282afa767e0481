"""Times other compilers and libraries on the inputs that onepass had, with the stopwatch that timed it."""
