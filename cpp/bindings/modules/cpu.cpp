// Says which CPU levels were built and which can run here. Compiled for the baseline, so it runs anywhere.
#include <Python.h>

namespace {

// __builtin_cpu_supports also checks that the operating system saves the wide registers.
const char* runnable_levels() {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("popcnt");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  if (avx2) return avx512 ? "baseline avx2 avx512" : "baseline avx2";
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
