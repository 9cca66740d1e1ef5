"""The intersection. Importing this package loads no kernels."""
