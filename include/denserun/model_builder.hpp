#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "denserun/activation.hpp"
#include "denserun/export.hpp"
#include "denserun/model.hpp"

namespace denserun {

/// Makes a Model in code. Its functions copy what they are given, and throw Error (kBadModel) when
/// sizes do not fit together.
///
///     ModelBuilder builder;
///     auto x = builder.input("x", {784});
///     builder.output("p", builder.dense(x, weights, bias, {Activation::Kind::kSigmoid}));
///     Model model = builder.build();
class DENSERUN_API ModelBuilder {
 public:
  /// The result of a step, meaningful only to the builder that returned it.
  enum class Value : unsigned {};

  ModelBuilder();
  ModelBuilder(ModelBuilder&& other) noexcept;
  ModelBuilder& operator=(ModelBuilder&& other) noexcept;
  ~ModelBuilder();

  Value input(std::string name, std::vector<std::size_t> row_shape);

  /// `activation(x * transpose(weights) + bias)`. `weights` holds one row per output, as PyTorch
  /// stores them, and `bias` one value per output.
  Value dense(Value x, InputView weights, InputView bias, Activation activation = {});

  Value softmax(Value x);

  /// The index of each row's first largest value. As an output it is int64.
  Value argmax(Value x);

  void output(std::string name, Value value);

  [[nodiscard]] Model build() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace denserun
