// The entry point of one CPU level's module.
#include "../topics.hpp"

PYBIND11_MODULE(FEWLABEL_MODULE, module) { fewlabel::bindings::Topic::bind_all(module); }
