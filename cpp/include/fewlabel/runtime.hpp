// The one parallel loop, with interruption and progress.
#pragma once

#include <functional>
#include <memory>

#include "fewlabel/arrays.hpp"

namespace fewlabel {

// The threads of one core call. None outlives the call, which is what makes fork() safe.
//
// Work is cut into ranges that depend on the job alone. A loop whose ranges write separate results,
// combined afterwards in order, therefore gives the same bits on any number of threads.
class Team {
 public:
  // Called on the constructing thread, about 20 times a second. It stops the work by throwing.
  using Poll = std::function<void(const char* stage, double fraction)>;
  using Body = std::function<void(Index begin, Index end)>;

  explicit Team(int threads = 1, Poll poll = {});
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Calls body(begin, end) on consecutive ranges of `grain` items that cover 0 .. count - 1, and rethrows
  // the first exception. Loops do not nest. A loop with a `stage` reports its own progress.
  void parallel_for(Index count, Index grain, const Body& body, const char* stage = nullptr);

  // Throws if the work should stop. Any thread may call it; a body that can run for more than about a
  // tenth of a second must. It costs one reading of the clock.
  void checkpoint();

  // Sets the progress that the next poll reports. For the constructing thread only.
  void report(const char* stage, double fraction);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fewlabel
