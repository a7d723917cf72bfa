#include "isolation/protocol.hpp"

namespace denserun {

Greeting greeting() {
  return Greeting("denserun-worker " DENSERUN_VERSION " protocol " DENSERUN_PROTOCOL_FINGERPRINT);
}

}  // namespace denserun
