#include "qualification/step.hpp"

#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "cudasim/box.hpp"

namespace denserun::qualification {

Json as_json(const Finding& finding) {
  return {{"verdict", finding.verdict}, {"summary", finding.summary}, {"figures", finding.figures}};
}

Finding finding_in(const Json& object) {
  return {object.at("verdict"), object.at("summary"), object.at("figures")};
}

bool is_simulated() { return std::getenv(cudasim::kBoxVariable) != nullptr; }

std::string rounded(double number, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << number;
  return text.str();
}

}  // namespace denserun::qualification
