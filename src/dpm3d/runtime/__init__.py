"""What the computation runs on: compiled kernels, scratch memory, threads and clusters."""
