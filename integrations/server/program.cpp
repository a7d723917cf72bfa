#include "program.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "http/http_server.hpp"
#include "http/systemd.hpp"
#include "service.hpp"
#include "support/units.hpp"

namespace denserun::server {
namespace {

constexpr int kCannotServe = 2;

void add_options(CLI::App& app, Arguments& arguments) {
  app.add_option("PATH", arguments.paths,
                 "A model, a folder of .bin and .onnx models, or a .toml file")
      ->type_name("");
  app.add_option("--policy", arguments.policy_files,
                 "A TOML policy, which may have a [server] table")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app.add_option("--set", arguments.assignments,
                 "Set one key of the policy, as in gpu.mode=require")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  for (const OptionKey& key : option_keys()) {
    const auto set = [&arguments, &key](const std::string& value) {
      arguments.options[key.name] = value;
    };
    if (key.value_name == nullptr) {
      app.add_flag_callback(
          flag_of(key), [set] { set("true"); }, key.help);
    } else {
      app.add_option_function<std::string>(flag_of(key), set, key.help)
          ->type_name(key.value_name)
          ->take_last();
    }
  }
  app.footer("SIGHUP reloads the policy and the models. SIGTERM stops it.");
}

/// Whatever is then still going on: a request, a load, or a thread that is stuck in CUDA.
void exit_after(Duration time) {
  static_cast<void>(std::signal(SIGALRM, [](int) { ::_exit(0); }));
  const auto microseconds = std::chrono::ceil<std::chrono::microseconds>(time).count();
  const itimerval timer{{}, {microseconds / 1'000'000, microseconds % 1'000'000}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void serve(const Service::ReadConfiguration& read, const Log& log) {
  const Configuration configuration = read();
  const Options& options = configuration.options;
  HttpServer server(options);
  Service service(configuration, log);
  const auto on_stop = [&] {
    exit_after(options.grace);
    tell_systemd("STOPPING=1");
    log.say("stopping, once the requests that have begun are answered or ",
            format_duration(options.grace), " have passed");
  };
  server.run(service, {[&] { service.reload(read); }, on_stop}, [&] {
    log.say("listening on ", server.url());
    tell_systemd("READY=1");
  });
}

}  // namespace

int run_program(const Program& program, int argc, char** argv) {
  const Log log(program.name);
  try {
    CLI::App app(
        "Serves models over HTTP by the Open Inference Protocol, and keeps answering when the GPU "
        "fails.",
        program.command);
    Arguments arguments;
    add_options(app, arguments);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : kCannotServe;
    }
    const auto read = [&] {
      Configuration configuration = read_configuration(arguments, program.defaults);
      configuration.options.connections =
          std::max(configuration.options.connections, program.least_connections);
      return configuration;
    };
    serve(read, log);
    return 0;
  } catch (const std::bad_alloc&) {
    log.say("error: out of memory");
  } catch (const std::exception& error) {
    log.say("error: ", error.what());
  }
  return kCannotServe;
}

}  // namespace denserun::server
