cmake_minimum_required(VERSION 3.20...4.0)
if(CMAKE_HOST_WIN32)
  include(cpp/windows.cmake)
endif()
project(fewlabel LANGUAGES CXX)

set(FEWLABEL_LEVELS "all" CACHE STRING
    "CPU levels to build: all, best (the widest that this machine runs), or a list of baseline, avx2, avx512")
option(FEWLABEL_MICROBENCHMARKS "Build bench/micro" OFF)
option(FEWLABEL_STRICT "Treat compiler warnings as errors" OFF)
set(FEWLABEL_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Hidden symbols keep one level's inline functions from being resolved in another level's module.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "fewlabel's kernels use vector extensions: build with GCC 11+ or Clang 16+.")
endif()
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${FEWLABEL_STRICT}>:-Werror>)
if(FEWLABEL_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=${FEWLABEL_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${FEWLABEL_SANITIZE})
endif()

include(third_party/dependencies.cmake)
include(cpp/levels.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)

# Bindings see no Eigen, so they are compiled once and linked into every level's module.
add_library(bindings OBJECT ${binding_sources})
target_include_directories(bindings PUBLIC cpp/include)
target_link_libraries(bindings PUBLIC pybind11::module)

function(add_extension name source)
  Python_add_library(${name} MODULE WITH_SOABI ${source})
  target_link_libraries(${name} PRIVATE pybind11::module ${ARGN})
  install(TARGETS ${name} LIBRARY DESTINATION fewlabel)
endfunction()

add_extension(_cpu cpp/bindings/modules/cpu.cpp)
string(REPLACE ";" " " built_levels "${levels}")
target_compile_definitions(_cpu PRIVATE FEWLABEL_BUILT_LEVELS="${built_levels}")

foreach(level IN LISTS levels)
  add_library(core_${level} OBJECT ${core_sources})
  target_include_directories(core_${level} PUBLIC cpp/include PRIVATE cpp/src)
  target_compile_options(core_${level} PRIVATE ${kernel_flags} ${flags_${level}})
  target_compile_definitions(core_${level} PRIVATE EIGEN_MPL2_ONLY)
  target_link_libraries(core_${level} PUBLIC Threads::Threads PRIVATE Eigen3::Eigen)

  add_extension(_core_${level} cpp/bindings/modules/core.cpp bindings core_${level})
  target_compile_definitions(_core_${level} PRIVATE FEWLABEL_MODULE=_core_${level})
endforeach()

if(FEWLABEL_MICROBENCHMARKS)
  add_subdirectory(bench/micro)
endif()
