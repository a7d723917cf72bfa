#pragma once

#include "model/model_file.hpp"

namespace denserun {

/// A file of an older format, as the newest would have it. It gives the same answers, but refuses
/// the rows in which fp32 would lose whole digits.
ModelFile upgrade(ModelFile file);

}  // namespace denserun
