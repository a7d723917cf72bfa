#include "chunk_size.hpp"

#include <algorithm>
#include <string>

#include "support/text.hpp"

namespace denserun::cli {
namespace {

constexpr std::size_t kUsualChunkBytes = std::size_t{8} << 20;
constexpr std::size_t kLargestChunkBytes = std::size_t{1} << 30;

std::size_t bytes_per_row(const std::vector<TensorSpec>& specs) {
  std::size_t bytes = 0;
  for (const TensorSpec& spec : specs) {
    bytes +=
        spec.width() * (spec.type == ElementType::kInt64 ? sizeof(std::int64_t) : sizeof(float));
  }
  return bytes;
}

/// A count in [gpu], or its override for the session. Policy::to_toml() prints one key to a line,
/// and a model's table after the general one.
std::size_t count_in_policy(const Policy& policy, std::string_view session, std::string_view key) {
  const std::string toml = policy.to_toml();
  const std::string assignment = cat(key, " = ");
  std::size_t count = 0;
  bool applies = false;
  for (std::string_view rest = toml; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (line.starts_with('[')) {
      applies = line == "[gpu]" || line == cat("[model.", session, ']') ||
                line == cat("[model.", quote(session), ']');
    } else if (applies && line.starts_with(assignment)) {
      count = std::stoul(std::string(line.substr(assignment.size())));
    }
  }
  return count;
}

}  // namespace

std::size_t rows_per_chunk(const Model& model, const Policy& policy, std::string_view session) {
  const std::size_t row = bytes_per_row(model.inputs()) + bytes_per_row(model.outputs());
  const std::size_t batch = count_in_policy(policy, session, "max_batch_rows");
  const std::size_t built_in_batch =
      count_in_policy(Policy(Policy::Environment::kIgnore), session, "max_batch_rows");
  const std::size_t asked =
      std::max(batch > built_in_batch ? batch : 0, count_in_policy(policy, session, "min_rows"));
  return std::max(
      {std::size_t{1}, kUsualChunkBytes / row, std::min(asked, kLargestChunkBytes / row)});
}

}  // namespace denserun::cli
