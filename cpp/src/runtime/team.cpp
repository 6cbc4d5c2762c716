#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "fewlabel/runtime.hpp"

namespace fewlabel {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollInterval{50};
// Waking a sleeping thread takes about this long, and iterative solvers start loops more often than that.
constexpr std::chrono::microseconds kSpinTime{50};

// Unwinds the other ranges of a loop after one has failed. It never leaves parallel_for.
struct Cancelled : std::exception {};

template <class Condition>
void spin_until(const Condition& done) {
  const auto deadline = Clock::now() + kSpinTime;
  // No yield: on a busy machine that would give the core away for a whole time slice.
  while (!done() && Clock::now() < deadline) {
  }
}

struct Loop {
  Index count;
  Index grain;
  const Team::Body* body;
  const char* stage;
  std::atomic<Index> next{0};
};

}  // namespace

class Team::State {
 public:
  State(int threads, Poll poll) : threads_(threads), poll_(std::move(poll)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    {
      const std::scoped_lock lock(mutex_);
      closing_ = true;
      ++generation_;
    }
    opened_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  void run(Loop& loop) {
    const Index helpers = std::min<Index>(threads_, divide_up(loop.count, loop.grain)) - 1;
    while (std::cmp_less(workers_.size(), helpers)) workers_.emplace_back([this] { serve(); });
    if (helpers > 0) open(loop);
    take_ranges(loop);
    if (helpers > 0) close();
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void checkpoint() {
    if (failed_.load(std::memory_order_relaxed)) throw Cancelled();
    if (!poll_ || !on_owner() || Clock::now() < next_poll_) return;
    poll_(stage_, fraction_);
    next_poll_ = Clock::now() + kPollInterval;
  }

  void report(const char* stage, double fraction) {
    stage_ = stage;
    fraction_ = fraction;
  }

 private:
  bool on_owner() const { return std::this_thread::get_id() == owner_; }

  template <class Work>
  void record_failure_of(const Work& work) {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void take_ranges(Loop& loop) {
    record_failure_of([&] {
      for (Index begin = loop.next.fetch_add(loop.grain); begin < loop.count;
           begin = loop.next.fetch_add(loop.grain)) {
        if (loop.stage != nullptr && on_owner()) {
          report(loop.stage, static_cast<double>(begin) / static_cast<double>(loop.count));
        }
        checkpoint();
        (*loop.body)(begin, std::min(begin + loop.grain, loop.count));
      }
    });
  }

  void open(Loop& loop) {
    {
      const std::scoped_lock lock(mutex_);
      loop_ = &loop;
      ++generation_;
    }
    opened_.notify_all();
  }

  // Waits for the workers that joined the loop, still polling so that they can be interrupted.
  void close() {
    const auto idle = [this] { return busy_ == 0; };
    spin_until(idle);
    std::unique_lock lock(mutex_);
    loop_ = nullptr;
    while (!left_.wait_for(lock, kPollInterval, idle)) {
      lock.unlock();
      record_failure_of([this] { checkpoint(); });
      lock.lock();
    }
  }

  void serve() {
    Index seen = 0;
    const auto news = [&] { return generation_ != seen; };
    while (true) {
      spin_until(news);
      std::unique_lock lock(mutex_);
      opened_.wait(lock, news);
      if (closing_) return;
      seen = generation_;
      Loop* const loop = loop_;
      if (loop == nullptr) continue;
      ++busy_;
      lock.unlock();
      take_ranges(*loop);
      lock.lock();
      if (--busy_ == 0) left_.notify_one();
    }
  }

  int threads_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::vector<std::thread> workers_;

  // Used by the owner alone.
  Poll poll_;
  Clock::time_point next_poll_ = Clock::now() + kPollInterval;
  const char* stage_ = "";
  double fraction_ = 0;

  // Written under the mutex; the atomics are also read while spinning.
  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable left_;
  Loop* loop_ = nullptr;
  bool closing_ = false;
  std::atomic<Index> generation_{0};
  std::atomic<int> busy_{0};

  // The thread that sets the flag writes the exception; the owner reads it once the loop is closed.
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;
};

Team::Team(int threads, Poll poll) : state_(std::make_unique<State>(threads, std::move(poll))) {}

Team::~Team() = default;

void Team::parallel_for(Index count, Index grain, const Body& body, const char* stage) {
  Loop loop{.count = count, .grain = std::max<Index>(grain, 1), .body = &body, .stage = stage};
  state_->run(loop);
}

void Team::checkpoint() { state_->checkpoint(); }

void Team::report(const char* stage, double fraction) { state_->report(stage, fraction); }

}  // namespace fewlabel
