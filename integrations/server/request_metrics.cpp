#include "request_metrics.hpp"

#include <algorithm>

#include "support/metric_family.hpp"

namespace denserun::server {

RequestMetrics::Counts::Counts()
    : requests{{Status::kOk, 0}, {Status::kUnavailable, 0}},
      seconds{{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1,
               2.5, 10}} {
  seconds.counts.resize(seconds.bounds.size() + 1);
}

void RequestMetrics::add(const std::string& model, Status status, Duration time) {
  Counts& counts = by_model_[model];
  ++counts.requests[status];
  if (status != Status::kOk) return;
  Histogram& histogram = counts.seconds;
  const double seconds = std::chrono::duration<double>(time).count();
  ++histogram
        .counts[std::ranges::lower_bound(histogram.bounds, seconds) - histogram.bounds.begin()];
  histogram.sum += seconds;
}

std::string RequestMetrics::to_text(const Repository::Entries& entries, std::size_t queued) const {
  MetricFamily requests{"denserun_requests_total", "counter",
                        "Requests for a model's answers, by HTTP status."};
  MetricFamily times{"denserun_request_seconds", "histogram",
                     "From a request's last byte to its answer."};
  MetricFamily bad_files{"denserun_model_file_refused", "gauge",
                         "1 if a model's file could not be loaded."};
  MetricFamily queue{"denserun_queued_requests", "gauge", "Requests that wait for a thread."};

  // A series that starts at zero lets Prometheus see its first rise.
  std::map<std::string, Counts> all = by_model_;
  for (const auto& [name, entry] : entries) {
    all.try_emplace(name);
    bad_files.add({metric_label("model", name)}, entry.trouble.empty() ? 0 : 1);
  }
  for (const auto& [name, counts] : all) {
    const std::string model = metric_label("model", name);
    for (const auto& [status, count] : counts.requests)
      requests.add({model, metric_label("code", cat(static_cast<int>(status)))}, count);
    times.add_histogram({model}, counts.seconds);
  }
  queue.add({}, queued);
  return cat(requests.to_text(), times.to_text(), bad_files.to_text(), queue.to_text());
}

}  // namespace denserun::server
