#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

namespace denserun {

/// An array that never changes, and that its copies share. The steps of a recurrent layer share
/// their weights so, and a table of gigabytes is held once however many graphs have it.
class SharedFloats {
 public:
  SharedFloats() = default;
  /// `values` lie within what `owner` keeps alive.
  SharedFloats(std::shared_ptr<const void> owner, std::span<const float> values)
      : owner_(std::move(owner)), values_(values) {}
  // NOLINTBEGIN(google-explicit-constructor): it stands in for a vector.
  SharedFloats(const std::shared_ptr<const std::vector<float>>& values)
      : SharedFloats(values, *values) {}
  SharedFloats(std::vector<float> values)
      : SharedFloats(std::make_shared<const std::vector<float>>(std::move(values))) {}
  SharedFloats(std::initializer_list<float> values) : SharedFloats(std::vector(values)) {}
  // NOLINTEND(google-explicit-constructor)

  /// Arrays that share their values have the same one.
  [[nodiscard]] const float* data() const { return values_.data(); }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] const float* begin() const { return data(); }
  [[nodiscard]] const float* end() const { return data() + size(); }
  const float& operator[](std::size_t index) const { return values_[index]; }

  bool operator==(const SharedFloats& other) const { return std::ranges::equal(*this, other); }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const float> values_;
};

}  // namespace denserun
