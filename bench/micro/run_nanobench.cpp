#include <nanobench.h>

#include "cases.hpp"

int main(int argc, char** argv) {
  for (const auto& one : fewlabel::micro::chosen_cases(argc, argv)) {
    const auto workload = one.prepare();
    ankerl::nanobench::Bench().unit(one.unit).batch(workload.work).run(one.name, workload.call);
  }
}
