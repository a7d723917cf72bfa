#pragma once

#include <map>
#include <string>

#include "denserun/health.hpp"
#include "message.hpp"
#include "repository.hpp"

namespace denserun::server {

/// Counts the requests for each model's answers. For one thread.
class RequestMetrics {
 public:
  /// `model` is empty for any that does not exist, so that clients cannot add series.
  void add(const std::string& model, Status status, Duration time);

  /// In Prometheus's text format, along with the state of the models' files and of the queue.
  [[nodiscard]] std::string to_text(const Repository::Entries& entries, std::size_t queued) const;

 private:
  struct Counts {
    Counts();

    std::map<Status, std::uint64_t> requests;
    Histogram seconds;  ///< Of those that were answered.
  };

  std::map<std::string, Counts> by_model_;
};

}  // namespace denserun::server
