#include "diagnosis/host_facts.hpp"

namespace denserun {

HostFacts gather_host_facts(const HostView& host) {
  HostView narrowed{host.root, {}};
  for (const char* name : kDiagnosedVariables) {
    if (const auto value = host.environment.find(name)) narrowed.environment.set(name, *value);
  }
  HostFacts facts;
  read_hardware(host.root, facts);
  read_surroundings(narrowed, facts);
  return facts;
}

}  // namespace denserun
