"""Kernels, the kernel matrix K over rows of data, and G over a problem's variables."""
