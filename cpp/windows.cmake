# MSVC lacks the kernels' vector extensions, and MinGW's GCC misaligns AVX values on the stack (its bug 54412).
# The ziglang wheel holds Clang with MinGW's headers and libc++, so a build on Windows needs only pip.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -X utf8 -c "import ziglang; print(ziglang.__path__[0])"
  OUTPUT_VARIABLE zig_folder OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8 COMMAND_ERROR_IS_FATAL ANY)
file(TO_CMAKE_PATH "${zig_folder}/zig.exe" zig)
# Zig would otherwise compile for the processor that it runs on.
set(CMAKE_CXX_COMPILER "${zig}" c++ -target native-windows-gnu -mcpu=baseline)
# Eigen 3.4's AVX-512 header does not compile with Clang for MinGW.
set(FEWLABEL_LEVELS "baseline;avx2" CACHE STRING "CPU levels to build")
