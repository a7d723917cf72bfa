#pragma once

#include <type_traits>

namespace denserun::testing {

/// A type as the calling convention sees it: any handle is a void*, and any enumeration an int.
template <class T>
struct Plain {
  using Type =
      std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_class_v<T>, void, T>>;
};
template <class T>
struct Plain<T*> {
  using Type = typename Plain<T>::Type*;
};
template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> {
  using Type = typename Plain<Result>::Type(typename Plain<Parameters>::Type...);
};

template <class A, class B>
constexpr bool kSameAbi = std::is_same_v<typename Plain<A>::Type, typename Plain<B>::Type>;

}  // namespace denserun::testing
