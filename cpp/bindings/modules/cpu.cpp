// Says which CPU levels were built and which can run here. Compiled for the baseline, so it runs anywhere.
#include <Python.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace {

// From CPUID itself: __builtin_cpu_supports relies on the compiler's runtime, and under Zig's it reports
// nothing.
const char* runnable_levels() {
#ifdef __x86_64__
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned basic = 0;
  unsigned extended = 0;
  unsigned unused = 0;
  __get_cpuid(1, &unused, &unused, &basic, &unused);
  __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
  if (has(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT) &&
      has(extended, bit_AVX2 | bit_BMI | bit_BMI2)) {
    // XCR0 says which registers the operating system saves: bits 1 and 2 for AVX, and 5 to 7 for AVX-512.
    unsigned saved = 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    const bool avx512 = has(extended, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL);
    if (avx512 && has(saved, 0xE6)) return "baseline avx2 avx512";
    if (has(saved, 0x06)) return "baseline avx2";
  }
#endif
  return "baseline";
}

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {
  static PyModuleDef definition = {
      PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, nullptr, nullptr, nullptr, nullptr, nullptr};
  PyObject* const module = PyModule_Create(&definition);
  if (module == nullptr) return nullptr;
  if (PyModule_AddStringConstant(module, "built", FEWLABEL_BUILT_LEVELS) < 0 ||
      PyModule_AddStringConstant(module, "runnable", runnable_levels()) < 0) {
    Py_DECREF(module);
    return nullptr;
  }
  return module;
}
