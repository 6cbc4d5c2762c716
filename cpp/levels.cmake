# Sets `levels`, the CPU levels to build from the narrowest to the widest, and `flags_<level>`.
# cpp/bindings/modules/cpu.cpp must test for every feature that these flags turn on.
include(CheckCXXSourceCompiles)
include(CheckCXXSourceRuns)

# -fopenmp-simd honours `omp simd` hints and links no OpenMP runtime. There is no fast-math.
set(kernel_flags -fno-math-errno -fopenmp-simd)
set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND kernel_flags -ffp-contract=fast)  # before GCC 14, `on` fuses nothing
  # GCC 12 warns about the deliberately undefined operands in its own AVX-512 headers.
  list(APPEND flags_avx512 -Wno-maybe-uninitialized -Wno-uninitialized)
else()
  # Under `fast`, Clang fuses a multiply-add or not by what surrounds it once inlined, so one kernel rounds in
  # several ways. `on` goes by the source alone.
  list(APPEND kernel_flags -ffp-contract=on)
  list(APPEND kernel_flags -Wno-pass-failed)  # `omp simd` is only a hint
endif()

# Ask the compiler, not the host: the two differ in cross builds.
check_cxx_source_compiles("#ifndef __x86_64__\n#error\n#endif\nint main() {}" FEWLABEL_X86_64)

if(NOT FEWLABEL_X86_64)
  set(levels baseline)
elseif(FEWLABEL_LEVELS STREQUAL "all")
  set(levels baseline avx2 avx512)
elseif(FEWLABEL_LEVELS STREQUAL "best")
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" FEWLABEL_RUNS_AVX2)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512vl\"); }" FEWLABEL_RUNS_AVX512)
  if(FEWLABEL_RUNS_AVX512)
    set(levels avx512)
  elseif(FEWLABEL_RUNS_AVX2)
    set(levels avx2)
  else()
    set(levels baseline)
  endif()
else()
  set(levels ${FEWLABEL_LEVELS})
endif()

foreach(level IN LISTS levels)
  if(NOT DEFINED flags_${level})
    message(FATAL_ERROR "Unknown CPU level '${level}' in FEWLABEL_LEVELS.")
  endif()
endforeach()
