#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "scheduler/engine.hpp"

namespace denserun {

/// The version of its model that a session serves now. It is open on the engine for as long as this
/// lasts. Safe from many threads.
///
/// A call only counts itself in and out. A shared_ptr would do, but an atomic one takes a lock.
class CurrentModel {
  struct Version {
    std::shared_ptr<ServedModel> model;
    std::atomic<int> users = 0;
  };

 public:
  /// Keeps one version open for the length of a call.
  class Use {
   public:
    explicit Use(CurrentModel& owner) : owner_(owner), version_(owner.current_) {
      for (++version_->users; version_ != owner_.current_; ++version_->users) {
        leave();
        version_ = owner_.current_;
      }
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { leave(); }

    ServedModel& operator*() const { return *version_->model; }
    ServedModel* operator->() const { return version_->model.get(); }

   private:
    void leave() {
      if (--version_->users == 0 && version_ != owner_.current_) version_->users.notify_all();
    }

    CurrentModel& owner_;
    Version* version_;
  };

  /// Refers to `engine`.
  CurrentModel(Engine& engine, std::shared_ptr<const LoadedModel> loaded, std::string hash,
               const SessionOptions& options);
  CurrentModel(const CurrentModel&) = delete;
  CurrentModel& operator=(const CurrentModel&) = delete;
  ~CurrentModel();

  /// As Session::replace() says.
  void replace(std::shared_ptr<const LoadedModel> loaded, std::string hash)
      EXCLUDES(replace_mutex_);

  bool wait_until_ready(TimeLimit limit);

 private:
  Engine& engine_;
  Mutex replace_mutex_;
  std::array<Version, 2> versions_;  // They take turns.
  std::atomic<Version*> current_ = versions_.data();
};

}  // namespace denserun
