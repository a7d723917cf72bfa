// Breaks, slows or heals the simulated GPU under programs that are running on it.

#include <iostream>
#include <map>

#include "cudasim/box.hpp"

int main(int argc, char** argv) {
  using cudasim::Trouble;
  const std::map<std::string_view, Trouble> troubles{{"none", Trouble::kNone},
                                                     {"crawl", Trouble::kNone},
                                                     {"poison", Trouble::kPoison},
                                                     {"hang", Trouble::kHang},
                                                     {"crash", Trouble::kSegfault}};
  const auto found = troubles.find(argc == 2 ? argv[1] : "");
  if (found == troubles.end()) {
    std::cerr << "usage: set_trouble none | crawl | poison | hang | crash\n";
    return 2;
  }
  cudasim::box().faults.trouble = found->second;
  cudasim::box().speeds[0].latency_us = found->first == "crawl" ? 300'000 : 0;
}
