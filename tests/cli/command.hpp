#pragma once

#include <nlohmann/json.hpp>

#include "cli/arrays.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"
#include "testing/networks.hpp"
#include "testing/process.hpp"

namespace denserun::testing {

/// The denserun command, run on a simulated box with a folder of its own.
struct Command {
  Finished run(const std::string& scenario, const Words& arguments,
               const std::string& input = "") const {
    const Words box{build_path("cudasim"), scenario, "--counts", "counts.json", "--"};
    return run_command(box + Words{build_path("denserun")} + arguments, input,
                       {folder.path(), environment});
  }

  [[nodiscard]] nlohmann::json json(const std::string& name) const {
    return nlohmann::json::parse(folder.read(name));
  }

  void save(const std::string& name, const Shape& shape, const Floats& values) const {
    folder.write(name, npy_file({"<f4", false, shape}, bytes_of(values)));
  }

  /// `path` may also be absolute.
  [[nodiscard]] Array load(const std::string& path) const {
    InputFile file(folder.path(path));
    REQUIRE(file.read_up_to(cli::kNpyMagic.size()) == cli::kNpyMagic);
    const Shape shape = cli::read_npy_header(file).shape;
    return {shape, read_rows(InputFile(folder.path(path)), {}).values};
  }

  TempFolder folder;
  Words environment;  ///< Each is NAME=VALUE.
};

}  // namespace denserun::testing
