// Each file in this folder adds one topic's functions to the module, by defining a Topic.
#pragma once

#include <pybind11/pybind11.h>

namespace fewlabel::bindings {

class Topic {
 public:
  using Bind = void (*)(pybind11::module_&);

  explicit Topic(Bind bind) noexcept : bind_(bind), previous_(last()) { last() = this; }

  static void bind_all(pybind11::module_& module) {
    for (const Topic* topic = last(); topic != nullptr; topic = topic->previous_) topic->bind_(module);
  }

 private:
  static const Topic*& last() noexcept {
    static const Topic* topic = nullptr;
    return topic;
  }

  Bind bind_;
  const Topic* previous_;
};

}  // namespace fewlabel::bindings
