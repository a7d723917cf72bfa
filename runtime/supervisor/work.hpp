#pragma once

#include "backend/staging.hpp"
#include "supervisor/served_model.hpp"

namespace denserun {

/// Rows for the GPU. It may be staged many times, each time with as many rows as are being tried.
class Work {
 public:
  virtual ~Work() = default;

  virtual void stage(const Staging& staging) = 0;

  /// Takes the GPU's answers, or returns false if they are wrong. With `distrust`, every row is
  /// checked, whatever the policy says.
  virtual bool take(const Staging& staging, bool distrust) = 0;
};

/// The model's sample rows, repeated to any number, and checked against their stored answers.
class KnownAnswers final : public Work {
 public:
  explicit KnownAnswers(const Samples& samples) : samples_(samples) {}

  void stage(const Staging& staging) override;
  bool take(const Staging& staging, bool distrust) override;

 private:
  const Samples& samples_;
};

/// A caller's rows from `first_row` on. The answers reach the caller only if they pass their check.
class CallerRows final : public Work {
 public:
  CallerRows(ServedModel& model, const Batch& batch, std::size_t first_row, bool check_all)
      : model_(model), batch_(batch), first_row_(first_row), check_all_(check_all) {}

  void stage(const Staging& staging) override;
  bool take(const Staging& staging, bool distrust) override;

  [[nodiscard]] std::size_t delivered_rows() const { return delivered_rows_; }
  /// How many of those the CPU checked.
  [[nodiscard]] std::size_t checked_rows() const { return checked_rows_; }

 private:
  bool check(const Staging& staging, bool check_all);

  ServedModel& model_;
  const Batch& batch_;
  std::size_t first_row_;
  bool check_all_;
  std::size_t delivered_rows_ = 0;
  std::size_t checked_rows_ = 0;
};

}  // namespace denserun
