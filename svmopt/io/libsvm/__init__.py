"""LIBSVM's model files and kernel files."""
