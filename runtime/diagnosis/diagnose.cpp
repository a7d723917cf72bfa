#include "diagnosis/diagnose.hpp"

#include "diagnosis/rules.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

std::string advice_without_cause(const Case& c) {
  if (c.fault.failure == Failure::kTimeout) {
    return "If the machine is only slow or busy, raise gpu.startup_timeout or gpu.call_timeout.";
  }
  return "Check `nvidia-smi` and `dmesg | grep Xid`, and try another cuBLAS version.";
}

/// A fault is laid at a known issue's door only if the issue's workaround was not in force.
bool explains(const KnownIssue& issue, const Fault& fault, const DeviceFacts& device) {
  const bool in_product =
      fault.failure == Failure::kLaunchFailed || fault.failure == Failure::kWrongResult;
  const bool needs_gemv = issue.one_output_only || issue.avoid_gemv;
  return in_product && issue.has_workaround() && issue.affects(device) &&
         (fault.ran_gemv || !needs_gemv) && fault.rows > issue.max_batch_rows;
}

Diagnosis diagnose_issue(const KnownIssue& issue, const Case& facts) {
  Diagnosis diagnosis{issue.cause, issue.explanation,
                      list_evidence(facts, "cublas_version cublas_path"), issue.advice, true};
  if (!issue.source.empty()) diagnosis.evidence.push_back({"source", issue.source});
  return diagnosis;
}

}  // namespace

Diagnosis diagnose(const Fault& fault, const DeviceFacts& device, const HostFacts& host,
                   std::span<const KnownIssue> known_issues) {
  const Case facts{fault, device, host};
  for (const KnownIssue& issue : known_issues) {
    if (explains(issue, fault, device)) return diagnose_issue(issue, facts);
  }
  const Rule* likeliest = nullptr;
  std::vector<std::string_view> others;
  for (const Rule& rule : rules()) {
    if (!rule.fits(facts)) continue;
    if (likeliest == nullptr) {
      likeliest = &rule;
    } else if ((rule.traits & Rule::kCatchAll) == 0) {
      others.push_back(rule.cause);
    }
  }
  if (likeliest == nullptr) {
    return {"unknown", "the evidence fits no cause that denserun knows",
            list_evidence(facts,
                          "gpu compute_capability driver_version kernel_module cublas_version "
                          "cublas_path free_mib total_mib"),
            advice_without_cause(facts)};
  }
  Diagnosis diagnosis{std::string(likeliest->cause), std::string(likeliest->explanation),
                      list_evidence(facts, likeliest->evidence), fill_in(likeliest->advice, facts),
                      (likeliest->traits & Rule::kLasting) != 0};
  if (!others.empty()) diagnosis.evidence.push_back({"also_possible", join(others, ", ")});
  return diagnosis;
}

Diagnosis diagnose(const KnownIssue& issue, const DeviceFacts& device) {
  return diagnose_issue(issue, {Fault{}, device, HostFacts{}});
}

std::vector<std::string_view> built_in_causes() {
  std::vector<std::string_view> causes{"unknown"};
  for (const Rule& rule : rules()) causes.push_back(rule.cause);
  return causes;
}

}  // namespace denserun
