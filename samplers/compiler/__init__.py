"""All the compiler machinery. Nothing outside this package touches Numba's internals or LLVM."""
