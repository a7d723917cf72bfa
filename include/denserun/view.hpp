#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace denserun {

enum class ElementType { kFloat32, kInt64, kFloat64 };

// Views convert implicitly so that a call can be given plain containers.
// NOLINTBEGIN(google-explicit-constructor, bugprone-forwarding-reference-overload)

/// Rows that denserun reads: contiguous floats, int64s or doubles, one row after another, owned by
/// the caller. Every input takes each of the three; see TensorSpec::exact_type.
class InputView {
  template <class Element>
  static constexpr bool kIsWide =
      std::is_same_v<Element, std::int64_t> || std::is_same_v<Element, double>;

 public:
  /// `size` counts values, not rows or bytes.
  InputView(const float* data, std::size_t size) noexcept
      : data_(data), size_(size), type_(ElementType::kFloat32) {}
  template <class Element, class = std::enable_if_t<kIsWide<Element>>>
  InputView(const Element* data, std::size_t size) noexcept
      : data_(data),
        size_(size),
        type_(std::is_integral_v<Element> ? ElementType::kInt64 : ElementType::kFloat64) {}

  /// Views anything with `data()` and `size()`, such as a vector, an array or a span.
  template <class Container, class Pointer = decltype(std::declval<const Container&>().data()),
            class = std::enable_if_t<std::is_convertible_v<Pointer, const float*> ||
                                     kIsWide<std::remove_const_t<std::remove_pointer_t<Pointer>>>>>
  InputView(const Container& values) noexcept
      : InputView(values.data(), static_cast<std::size_t>(values.size())) {}

  /// Null unless the values are floats.
  [[nodiscard]] const float* data() const noexcept {
    return type_ == ElementType::kFloat32 ? static_cast<const float*>(data_) : nullptr;
  }
  [[nodiscard]] const void* untyped_data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] ElementType type() const noexcept { return type_; }

 private:
  const void* data_;
  std::size_t size_;
  ElementType type_;
};

/// Rows that denserun writes: contiguous floats or int64s, owned by the caller.
class OutputView {
 public:
  /// `size` counts values, not rows or bytes.
  OutputView(float* data, std::size_t size) noexcept
      : data_(data), size_(size), type_(ElementType::kFloat32) {}
  OutputView(std::int64_t* data, std::size_t size) noexcept
      : data_(data), size_(size), type_(ElementType::kInt64) {}

  /// Views anything with a writable `data()` and a `size()`.
  template <class Container, class Pointer = decltype(std::declval<Container>().data()),
            class = std::enable_if_t<std::is_same_v<Pointer, float*> ||
                                     std::is_same_v<Pointer, std::int64_t*>>>
  OutputView(Container&& values) noexcept
      : OutputView(values.data(), static_cast<std::size_t>(values.size())) {}

  [[nodiscard]] void* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] ElementType type() const noexcept { return type_; }

 private:
  void* data_;
  std::size_t size_;
  ElementType type_;
};

/// A parameter type that takes one view, a braced list of views or a vector of them.
/// It refers to the list that it was made from, so do not keep one in a variable.
template <class View>
class ViewList {
 public:
  template <class One, class = std::enable_if_t<std::is_convertible_v<One, View>>>
  ViewList(One&& one) noexcept : one_(std::forward<One>(one)) {}

  template <class Element>
  ViewList(Element* data, std::size_t size) noexcept : one_(View(data, size)) {}

  ViewList(std::initializer_list<View> views) noexcept
      : list_(std::data(views)), size_(views.size()) {}
  ViewList(const std::vector<View>& views) noexcept : list_(views.data()), size_(views.size()) {}

  [[nodiscard]] const View* data() const noexcept { return one_ ? &*one_ : list_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  std::optional<View> one_;
  const View* list_ = nullptr;
  std::size_t size_ = 1;
};

// NOLINTEND(google-explicit-constructor, bugprone-forwarding-reference-overload)

using Inputs = ViewList<InputView>;
using Outputs = ViewList<OutputView>;

}  // namespace denserun
