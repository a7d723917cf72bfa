#pragma once

#include <optional>

#include "backend/staging.hpp"
#include "scheduler/served_model.hpp"
#include "scheduler/verifier.hpp"

namespace denserun {

/// Rows for a device. They may be tried many times, each time with as many as fit.
class Work {
 public:
  virtual ~Work() = default;

  /// Another thread may call this, while the owner waits.
  virtual void stage(const Staging& staging) const = 0;

  /// Does what it can towards checking `rows` while the device works on them. With `check_all`,
  /// every row is checked, whatever the policy says.
  virtual void prepare(std::size_t rows, bool check_all) = 0;

  /// Takes the device's answers, or returns false if they are wrong.
  virtual bool take(const Staging& staging) = 0;
};

/// The model's sample rows, repeated to any number, and checked against their stored answers.
class KnownAnswers final : public Work {
 public:
  explicit KnownAnswers(const Samples& samples) : samples_(samples) {}

  void stage(const Staging& staging) const override;
  void prepare(std::size_t /*rows*/, bool /*check_all*/) override {}
  bool take(const Staging& staging) override;

 private:
  const Samples& samples_;
};

/// A batch's rows from `first_row` on. The answers reach the batch only if they pass their check.
class BatchRows final : public Work {
 public:
  BatchRows(Replica& replica, DeviceRows batch, std::size_t first_row, VerifyMode verify)
      : replica_(replica), batch_(batch), first_row_(first_row), verify_(verify) {}

  void stage(const Staging& staging) const override;
  void prepare(std::size_t rows, bool check_all) override;
  bool take(const Staging& staging) override;

  [[nodiscard]] std::size_t delivered_rows() const { return delivered_rows_; }
  /// How many of those the CPU checked.
  [[nodiscard]] std::size_t checked_rows() const { return checked_rows_; }

 private:
  Replica& replica_;
  DeviceRows batch_;
  std::size_t first_row_;
  VerifyMode verify_;
  Spare<PickedRows>::Loan picked_;
  std::optional<Verifier> verifier_;
  std::size_t delivered_rows_ = 0;
  std::size_t checked_rows_ = 0;
};

}  // namespace denserun
