"""The machine: threads, memory, predicted costs, the compile cache and SIMD lanes."""
