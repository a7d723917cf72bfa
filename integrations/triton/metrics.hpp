#pragma once

// denserun's series among Triton's metrics. Where those are turned off, nothing is recorded.

#include <map>
#include <memory>
#include <string>

#include "calls.hpp"
#include "denserun/runtime.hpp"

namespace denserun::triton {

using Labels = std::map<std::string, std::string>;

/// One series. Triton lets several stand for the same.
class Series {
 public:
  Series(MetricKind kind, const char* name, const char* help, const Labels& labels);

  void add(std::size_t amount) const;
  void set(bool is_so) const;

 private:
  Owned<Metric> metric_;
};

/// Safe from many threads.
class ModelMetrics {
 public:
  ModelMetrics(const std::string& model, const std::string& version);

  void count(const Outcome& outcome) const;

 private:
  Series gpu_rows_;
  Series cpu_rows_;
  Series degraded_rows_;
};

/// For the thread that tells of a runtime's changes.
class RuntimeMetrics {
 public:
  void update(const Health& health);

 private:
  /// Sets the series to 1 if `is_so`. Others with the same labels must not undo that.
  void raise(const char* name, const char* help, const Labels& labels, bool is_so);

  struct Gauge {
    Series series;
    bool is_raised = false;
  };
  std::map<std::pair<std::string, Labels>, Gauge> gauges_;
};

}  // namespace denserun::triton
