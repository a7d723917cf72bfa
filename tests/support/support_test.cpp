#include <sys/stat.h>

#include "support/file.hpp"
#include "support/text.hpp"
#include "testing/checks.hpp"
#include "testing/files.hpp"

namespace denserun::testing {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a user's text cannot forge a line or drive a terminal") {
  CHECK(printable("a\nb\x1b[0m\x7f") == R"(a\nb\u001B[0m\u007F)");
  CHECK(quote(R"(say "é" \)") == R"("say \"é\" \\")");
}

TEST_CASE("floats are printed with the shortest digits that read back") {
  CHECK(cat(0.1F, ' ', 1e-20F, ' ', -3, ' ', 16777216.0F) == "0.1 1e-20 -3 16777216");
}

TEST_CASE("a file is untouched until its replacement is committed") {
  const TempFolder folder;
  const std::string path = folder.write("out", "old");
  {
    OutputFile abandoned(path);
    abandoned.write("half");
    CHECK(folder.read("out") == "old");
  }
  CHECK(folder.read("out") == "old");
  CHECK(folder.count_entries() == 1);
  write_file(path, "new");
  CHECK(folder.read("out") == "new");
}

TEST_CASE("replacing a file keeps its mode and the links to it") {
  const TempFolder folder;
  fs::permissions(folder.write("real", "old"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder.path("link"));
  write_file(folder.path("link"), "new");
  CHECK(fs::is_symlink(folder.path("link")));
  CHECK(folder.read("real") == "new");
  CHECK(fs::status(folder.path("real")).permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("file errors name the file and the reason") {
  const TempFolder folder;
  check_error(ErrorCode::kIo, "absent: cannot open: No such file",
              [&] { read_file(folder.path("absent"), 9); });
  check_error(ErrorCode::kIo, "cannot read: Is a directory", [&] { read_file(folder.path(), 9); });
  check_error(ErrorCode::kIo, "big: larger than the limit of 3",
              [&] { read_file(folder.write("big", "1234"), 3); });
  check_error(ErrorCode::kIo, "larger than the limit", [] { read_file("/dev/zero", 10000); });
  check_error(ErrorCode::kIo, "no/out: cannot write",
              [&] { write_file(folder.path("no/out"), "x"); });
  check_error(ErrorCode::kIo, "No space left", [] { write_file("/dev/full", "x"); });
}

TEST_CASE("every kind of control is escaped, and other text is left as it is") {
  CHECK(printable("\x1B \xC2\x9B \x9B \xE2\x81\xA6 \xE2\x80\xA8") ==
        "\\u001B \\u009B \\u009B \\u2066 \\u2028");
  // The first three have a byte that would be a control on its own.
  for (const char* text : {"Û", "温", "😀", "caf\xE9"}) CHECK(printable(text) == text);
  CHECK(printable("\xE2\x80") == "\xE2\\u0080");
}

}  // namespace
}  // namespace denserun::testing
