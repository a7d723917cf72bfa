// denserun._core: the library with the least translation. The package's public classes wrap it, and
// _core.pyi gives its types.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "array_session.hpp"
#include "denserun/denserun.hpp"
#include "log_relay.hpp"
#include "support/columns.hpp"
#include "support/elements.hpp"
#include "support/file.hpp"
#include "text.hpp"
#include "without_gil.hpp"

namespace denserun::python {
namespace {

namespace nb = nanobind;
using Path = std::filesystem::path;
using Texts = std::vector<std::string>;
using Unlocked = nb::call_guard<WithoutGil>;

const char* exception_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return "InvalidArgumentError";
    case ErrorCode::kIo:
      return "FileError";
    case ErrorCode::kBadModel:
      return "BadModelError";
    case ErrorCode::kUnsupportedModel:
      return "UnsupportedModelError";
    case ErrorCode::kBadPolicy:
      return "BadPolicyError";
    case ErrorCode::kGpuUnavailable:
      return "GpuUnavailableError";
    case ErrorCode::kDeadlineExceeded:
      return "DeadlineExceededError";
    case ErrorCode::kResourceExhausted:
      return "ResourceExhaustedError";
  }
  return "Error";
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) try {
  std::rethrow_exception(thrown);
} catch (const Error& error) {
  const nb::object type =
      nb::module_::import_("denserun._errors").attr(exception_for(error.code()));
  PyErr_SetObject(type.ptr(), to_str(error.what()).ptr());
}

template <class Item>
nb::list list_of(const std::vector<Item>& items, auto convert) {
  nb::list list;
  for (const Item& item : items) list.append(convert(item));
  return list;
}

nb::tuple spec_as_tuple(const TensorSpec& spec) {
  // NumPy has no bfloat16.
  const ElementType type = spec.type == ElementType::kBfloat16 ? ElementType::kFloat32 : spec.type;
  return nb::make_tuple(
      to_str(spec.name), type == ElementType::kText ? "object" : name_of(type), spec.row_shape,
      spec.source_row_axis, spec.broadcasts, list_of(spec.columns, to_str), spec.is_constant,
      list_of(spec.labels, to_str), list_of(spec.takes_gaps, [](bool takes) { return takes; }),
      list_of(spec.categories, to_str), spec.is_time);
}

void bind_model(nb::module_& module) {
  using Sizes = std::vector<std::pair<std::string, std::size_t>>;
  using Numbers = std::vector<std::pair<std::string, double>>;
  nb::class_<LoadOptions>(module, "LoadOptions")
      .def("__init__", [](LoadOptions* self, Texts outputs, Texts activations, Texts layers,
                          Texts columns, const Sizes& dims, const Numbers& constants) {
        new (self) LoadOptions{std::move(outputs),
                               std::move(activations),
                               std::move(layers),
                               std::move(columns),
                               {dims.begin(), dims.end()},
                               WeightType::kFloat32,
                               {constants.begin(), constants.end()}};
      });
  const auto from_bytes = [](const nb::bytes& bytes, const LoadOptions& options) {
    return without_gil([&, data = bytes.data(), size = bytes.size()] {
      return Model::from_bytes(data, size, options);
    });
  };
  const auto encode = [](const Model& model) {
    return to_bytes(without_gil([&] { return model.to_bytes(); }));
  };
  const auto tuned = [](const Model& model, const nb::tuple& arrays, bool rows_first,
                        std::optional<double> max_error, std::optional<int> bits) {
    TuningOptions options{max_error};
    if (bits) options.precision = *bits == 16 ? Precision::kInt16 : Precision::kInt8;
    const Tuning done = tune_on_arrays(
        model, arrays, rows_first ? AxisOrder::kRowsFirst : AxisOrder::kSource, options);
    const auto as_tuple = [](OutputError each) {
      return nb::make_tuple(each.error, each.changed_rows);
    };
    return nb::make_tuple(done.model,
                          nb::make_tuple(done.float32_layers, done.int16_layers, done.int8_layers),
                          list_of(done.outputs, as_tuple), done.judged_rows, done.gain_for_one_row,
                          done.gain_for_batch);
  };
  const auto load = [](const Path& file, const LoadOptions& options) {
    return Model::load(file, options);
  };
  const auto save = [](const Model& model, const Path& file) { return model.save(file); };
  nb::class_<Model>(module, "Model")
      .def("tune", tuned, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def_static("load", load, Unlocked())
      .def_static("from_bytes", from_bytes)
      .def("to_bytes", encode)
      .def("save", save, Unlocked())
      .def("inputs", [](const Model& model) { return list_of(model.inputs(), spec_as_tuple); })
      .def("outputs", [](const Model& model) { return list_of(model.outputs(), spec_as_tuple); })
      .def("notes", [](const Model& model) { return list_of(model.notes(), to_str); })
      .def("describe", [](const Model& model) { return to_str(model.describe()); })
      .def("hash", &Model::hash);

  module.def("match_columns", [](const Texts& names, const Texts& headings) {
    const ColumnMatch match = match_columns(names, headings);
    return nb::make_tuple(match.found, match.positions, to_str(match.problem));
  });
}

/// Each change returns a new policy, so that none is ever changed under a call that has no GIL.
void bind_policy(nb::module_& module) {
  using Environment = Policy::Environment;
  using Text = std::string_view;
  const auto make = [](bool use_environment) {
    return Policy(use_environment ? Environment::kUse : Environment::kIgnore);
  };
  const auto with_text = [](Policy policy, const nb::bytes& toml, const nb::bytes& origin) {
    return policy.add_text({toml.c_str(), toml.size()}, {origin.c_str(), origin.size()});
  };
  const auto with_package_dirs = [](Policy policy, const std::vector<Path>& folders) {
    return policy.set_package_dirs(folders);
  };
  nb::class_<Policy>(module, "Policy")
      .def_static("built_in", make, Unlocked())
      .def("with_text", with_text)
      .def("with_key", [](Policy policy, Text assignment) { return policy.set(assignment); })
      .def("with_package_dirs", with_package_dirs)
      .def("to_toml", [](const Policy& policy) { return to_str(policy.to_toml()); })
      .def("warnings", [](const Policy& policy) { return list_of(policy.warnings(), to_str); });

  module.def("read_policy_file", [](const Path& file) {
    return to_bytes(without_gil([&] { return read_file(file, kLargestPolicy); }));
  });
}

nb::tuple reports_of(const Health& health) {
  return nb::make_tuple(health.to_json(), to_str(health.to_prometheus()));
}

void bind_runtime(nb::module_& module) {
  using Held = SlowToEnd<Runtime>;
  const auto start = [](const Policy& policy) {
    const auto log = [](LogLevel level, std::string_view text) {
      LogRelay::instance().post(level, text);
    };
    return Held(without_gil([&] { return Runtime(policy, {.on_log = log}); }));
  };
  const auto open = [](const Held& runtime, const Model& model, const std::string& name,
                       std::size_t max_rows, bool has_rows_first) {
    return ArraySession(model, without_gil([&] {
                          return runtime->open(model, {name, max_rows});
                        }),
                        has_rows_first ? AxisOrder::kRowsFirst : AxisOrder::kSource);
  };
  const auto report = [](const Held& runtime) {
    return reports_of(without_gil([&] { return runtime->health(); }));
  };
  const auto reload = [](const Held& runtime, const Policy& policy) { runtime->reload(policy); };
  nb::class_<Held>(module, "Runtime")
      .def_static("start", start)
      .def("open", open)
      .def("report", report)
      .def("reload", reload, Unlocked());
  nb::class_<ArraySession>(module, "Session")
      .def("run", &ArraySession::run)
      .def("replace", &ArraySession::replace)
      .def("wait_ready", &ArraySession::wait_ready, Unlocked());

  module.def("doctor", [](const Policy& policy) {
    const Checkup checkup = without_gil([&] { return doctor(policy); });
    return nb::make_tuple(checkup.to_json(), checkup.found_trouble, reports_of(checkup.health));
  });
}

void bind(nb::module_& module) {
  // A daemon thread or a forked child may rightly hold a session to the end.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.def("version", version);
  module.def("close_log", [] { without_gil([] { LogRelay::instance().close(); }); });
  bind_model(module);
  bind_policy(module);
  bind_runtime(module);
}

}  // namespace
}  // namespace denserun::python

NB_MODULE(_core, module) { denserun::python::bind(module); }
