"""Compiled kernels for x86 processors with AVX2."""


def supported() -> bool:
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    return all(features.get(name) for name in ("avx2", "fma", "f16c"))
