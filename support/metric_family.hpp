#pragma once

// Prometheus's text format. All in the header, because its users already compile the JSON library.

#include <cstdint>
#include <string>
#include <vector>

#include "denserun/health.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace denserun {

/// A trip through JSON makes the value valid UTF-8. The format can escape only a line end, so other
/// control characters are spelled out.
inline std::string metric_label(std::string_view name, const std::string& value) {
  const Json valid = Json::parse(Json(value).dump(-1, ' ', false, Json::error_handler_t::replace));
  std::string result = cat(name, "=\"");
  for (const char c : printable_lines(valid.get<std::string>())) {
    if (c == '"' || c == '\\' || c == '\n') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result + '"';
}

inline std::string bucket_bound(const Histogram& histogram, std::size_t bucket) {
  return bucket < histogram.bounds.size() ? cat(histogram.bounds[bucket]) : "+Inf";
}

/// The samples of one metric, which must stand together.
class MetricFamily {
 public:
  using Labels = std::vector<std::string>;  ///< Each from metric_label().

  MetricFamily(const char* name, const char* type, const char* help)
      : name_(name), type_(type), help_(help) {}

  void add(const Labels& labels, auto value, std::string_view suffix = "") {
    const std::string braces = labels.empty() ? "" : cat('{', join(labels, ","), '}');
    samples_ += cat(name_, suffix, braces, ' ', value, '\n');
  }

  void add_histogram(const Labels& labels, const Histogram& histogram) {
    if (histogram.counts.empty()) return;
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
      Labels with_bound = labels;
      with_bound.push_back(metric_label("le", bucket_bound(histogram, i)));
      add(with_bound, count += histogram.counts[i], "_bucket");
    }
    add(labels, histogram.sum, "_sum");
    add(labels, count, "_count");
  }

  /// Empty if it has no samples.
  [[nodiscard]] std::string to_text() const {
    if (samples_.empty()) return "";
    return cat("# HELP ", name_, ' ', help_, "\n# TYPE ", name_, ' ', type_, '\n', samples_);
  }

 private:
  const char* name_;
  const char* type_;
  const char* help_;
  std::string samples_;
};

}  // namespace denserun
