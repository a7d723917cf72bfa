#include "status_page.hpp"

#include <algorithm>

#include "denserun/denserun.hpp"
#include "support/text.hpp"
#include "support/units.hpp"

namespace denserun::server {
namespace {

constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta http-equiv="refresh" content="10">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 64em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35em 1em .35em 0; border-bottom: 1px solid #8885 }
td { overflow-wrap: break-word }
.healthy { color: #1a8f45 } .degraded { color: #c07400 } .failed { color: #d6362c }
</style>
)";

using Cells = std::vector<std::string>;

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : printable(text)) {
    c == '<' || c == '>' || c == '&' || c == '"' ? append(html, cat("&#", int{c}, ';'))
                                                 : append(html, c);
  }
  return html;
}

/// All that a section shows goes through here, and so stays text.
std::string table_row(const Cells& cells, const char* tag) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) html += cat('<', tag, '>', escaped(cell), "</", tag, '>');
  return html + "</tr>\n";
}

std::string section(const char* title, const Cells& headings, const std::vector<Cells>& rows,
                    const char* if_empty) {
  std::string html = cat("<h2>", title, "</h2>\n");
  if (rows.empty()) return cat(html, "<p>", if_empty, "</p>\n");
  html += "<table>\n" + table_row(headings, "th");
  for (const Cells& row : rows) html += table_row(row, "td");
  return html + "</table>\n";
}

const char* in_words(Serving serving) {
  switch (serving) {
    case Serving::kGpu:
      return "GPU";
    case Serving::kGpuWorkaround:
      return "GPU, with a workaround";
    case Serving::kCpu:
      return "CPU";
    case Serving::kNone:
      break;
  }
  return "not served";
}

std::string models_section(const Health& health, const Repository::Entries& entries) {
  std::vector<Cells> rows;
  for (const auto& [name, entry] : entries) {
    const bool keeps_old = entry.open && !entry.trouble.empty();
    rows.push_back({name, in_words(serving_of(name, health)),
                    entry.open ? entry.open->model.hash() : "",
                    (keeps_old ? "Keeping the old version. " : "") + entry.trouble});
  }
  return section("Models", {"Name", "Runs on", "Hash", "Trouble"}, rows, "There are none.");
}

std::string gpus_section(const Health& health) {
  std::vector<Cells> rows;
  for (const GpuHealth& gpu : health.gpus) {
    rows.push_back({cat(gpu.device), gpu.info.name, to_string(gpu.state), cat(gpu.rows),
                    gpu.info.driver_version, gpu.info.cublas_version, join(gpu.notes, " ")});
  }
  return section("GPUs", {"Number", "Name", "State", "Rows", "CUDA", "cuBLAS", "Notes"}, rows,
                 "None is wanted.");
}

std::string incidents_section(const Health& health) {
  std::vector<Cells> rows;
  std::for_each(health.incidents.rbegin(), health.incidents.rend(), [&](const Incident& incident) {
    rows.push_back({cat(incident.active ? "Active" : "Over", " on GPU ", incident.device),
                    cat(count_of(incident.count, "time"), ", last at ", in_utc(incident.last_seen)),
                    cat(incident.cause, ": ", incident.explanation), incident.advice});
  });
  return section("Incidents", {"State", "Seen", "Cause", "Fix"}, rows, "There have been none.");
}

}  // namespace

Serving serving_of(const std::string& model, const Health& health) {
  const auto found = std::ranges::find(health.models, model, &ModelHealth::name);
  return found == health.models.end() ? Serving::kNone : found->serving;
}

std::string status_page(const Health& health, const Repository::Entries& entries) {
  const char* state = to_string(health.state);
  return cat(
      kPageHead, "<title>denserun: ", state, "</title>\n<h1>denserun: <span class=\"", state, "\">",
      state, "</span></h1>\n<p>Version ", version(), ". Rows answered: ", health.gpu_rows,
      " by a GPU, ", health.cpu_rows, " by the CPU. ",
      health.restart_required ? "Only a restart can bring the GPU back. " : "",
      "See also the <a href=\"metrics\">metrics</a> and the <a href=\"readyz\">report</a>.</p>\n",
      models_section(health, entries), gpus_section(health), incidents_section(health),
      "</html>\n");
}

}  // namespace denserun::server
