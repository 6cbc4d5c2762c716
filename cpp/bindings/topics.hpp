// Each file in this folder adds one topic's functions to the module.
#pragma once

#include <pybind11/pybind11.h>

namespace fewlabel::bindings {

void bind_neighbors(pybind11::module_& module);
void bind_solver(pybind11::module_& module);

}  // namespace fewlabel::bindings
