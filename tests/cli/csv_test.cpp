#include <cmath>

#include "cli/arrays.hpp"

namespace denserun::testing {
namespace {

using namespace std::string_literals;

void check_csv(const std::string& text, std::size_t width, const Floats& wanted,
               std::string_view note = "", const cli::ReadOptions& options = {}) {
  INFO(excerpt(text));
  const ReadRows rows = read_rows(text, {width}, options);
  CHECK(rows.values == wanted);
  CHECK(rows.notes.empty() == note.empty());
  check_mentions(rows.notes, note);
}

/// `text` is some way to write these two rows.
void check_same_table(const std::string& text, std::string_view note = "") {
  check_csv(text, 3, {1.5, -2, 30, 0.25, 5, 6}, note);
}

void check_csv_refused(const std::string& text, std::size_t width, std::string_view part,
                       const cli::ReadOptions& options = {}) {
  INFO(excerpt(text));
  check_error(ErrorCode::kInvalidArgument, part, [&] { read_rows(text, {width}, options); });
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto low = static_cast<char>(unit & 0xFF);
    const auto high = static_cast<char>(unit >> 8);
    bytes += big_endian ? cat(high, low) : cat(low, high);
  }
  return bytes;
}

std::string repeated(std::string_view text, std::size_t times) {
  return join(std::vector(times, text), "");
}

TEST_CASE("encodings and line endings") {
  for (const char* end : {"\n", "\r\n", "\r", "\r\r\n"}) {
    check_same_table(cat("\xEF\xBB\xBF", "1.5,-2,30", end, end, "0.25,5,6", end));
    check_csv(cat('1', end, '2', end, end), 1, {1, 2});
  }
  for (const bool big_endian : {false, true}) {
    check_same_table(utf16(u"1.5\t-2\t30\r\n0.25\t5\t6", big_endian));
    check_same_table(utf16(u"\uFEFFé,温,\U0001F600\n1.5,\u22122,30\n0.25,5,6\n", big_endian),
                     "\"é,温,\U0001F600\"");
    const std::u16string halves{0xFEFF, 'a', 0xD800, ',', 'b', 0xDC00, ',', 'c', '\n'};
    check_same_table(utf16(halves + u"1.5,-2,30\n0.25,5,6\n", big_endian), "\"a\uFFFD,b\uFFFD,c\"");
  }
  check_csv_refused(utf16(u"\uFEFF1,2", false) + '3', 2, "cut short within a UTF-16 character");
  check_csv_refused("\xFF\xFE\0\0"s + "1\0\0\0"s, 1, "neither .npy nor text");
  check_csv_refused("\x1F\x8B\x08", 1, "gzip");
}

TEST_CASE("a line ending may straddle two reads") {
  for (const char* lead : {"2", "02", "002"}) {
    Floats wanted(30001, 1);
    wanted[0] = 2;
    check_csv(cat(lead, "\r\n", repeated("1\r\n", 30000)), 1, wanted);
  }
}

TEST_CASE("separators, quotes and decimal marks") {
  for (const char* text :
       {" 1.5 , -2 ,+3e1\n.25,\t5.,6", "1.5\t-2\t30\n0.25\t5\t6", "1.5|-2|30\n0.25|5|6",
        "  1.5   -2\t30 \n0.25 5 6", "1,5;-2;30\n0,25;5;6", "1.5;-2;30\n0.25;5;6",
        "1,5\t-2\t30\n0,25\t5\t6", "1,5 -2,0 30\n0,25 5,0 6", "1.5,-2,30,\n0.25,5,6,",
        "\"1.5\", \"-2\",\"30\"\n0.25,5,6", "\"1,5\",-2,30\n\"0,25\",5,6"}) {
    check_same_table(text);
  }
  check_csv("True,FALSE\n1e-60,-inf", 2, {1, 0, 0, -kInfinity});
  CHECK(std::isnan(read_rows("NaN", {1}).values.at(0)));
}

TEST_CASE("titles, headers and comments are skipped, and noted") {
  const std::string rows = "1.5,-2,30\n0.25,5,6\n";
  check_same_table("a,b,c\n" + rows, "skipped the header (\"a,b,c\")");
  check_same_table("\"a, \"\"x\"\"\",\"two\nlines\",3rd\n" + rows, "the header");
  check_same_table("2024 results\nYear,2024\n,,\n\na,b,c\n" + rows,
                   "skipped 3 title lines (\"2024 results\"), the header (\"a,b,c\")");
  check_same_table("5\" screens; all of 2024\n" + rows, "1 title line");
  check_same_table("sep=;\n1,5;-2;30\n0,25;5;6\n;;\n;;\n", "skipped 2 empty rows at the end");
  check_same_table("# a,b,c\n1.5,-2,30\n#9,9,9\n0.25,5,6\n", "skipped 2 comment lines");
  check_csv("feature 1\n3\n4\n", 1, {3, 4}, "the header");
  check_csv("age,2019\n3,4\n", 2, {3, 4}, "the header", {.header = true});
  check_csv_refused("a,b\n1,2\n", 2, "in:1: column 1: \"a\" is not", {.header = false});
}

TEST_CASE("a first row with a mistake is not taken for a header") {
  check_csv_refused(
      "1,2x\n3,4\n", 2,
      "in:1: column 2: \"2x\" is not a number; if the line is a header, pass --header");
  for (const char* first : {"x,2", "NA,NA", "#N/A,2", "#DIV/0!,2", ",2", ",", "1;2"}) {
    check_csv_refused(cat(first, "\n3,4\n5,6\n"), 2, "in:1: ");
    check_csv_refused(cat("a,b\n", first, "\n3,4\n5,6\n"), 2, "in:2: ");
  }
  for (const char* first : {"1O", "O.5", "1.2.3", "null", "\"\"", "5 m"}) {
    check_csv_refused(cat(first, "\n3\n4\n5\n"), 1, "in:1: column 1: ");
  }
}

TEST_CASE("0,1,2 is a header only above floats as pandas writes them") {
  check_same_table("0,1,2\n1.5,-2.0,30.0\n0.25,5.0,6.0\n", "the header (\"0,1,2\")");
  check_csv("0,1,2\n", 3, {0, 1, 2});
  check_csv("0.0,1.0,2.0\n3.5,4.5,5.5", 3, {0, 1, 2, 3.5, 4.5, 5.5});
  check_csv("a,b,c\n0,1,2\n3.5,4.5,5.5", 3, {0, 1, 2, 3.5, 4.5, 5.5}, "\"a,b,c\"");

  check_csv_refused("0,1\n1,0\n", 2, "say which with --no-header or --header");
  check_csv_refused("0,1\n0.5,0.5\n", 2, "say which with --no-header or --header");
  const std::string integers = "0,1,2\n3,4,5\n";
  check_csv_refused(integers, 3, "in:1: \"0,1,2\" may be a row or the numbers of the columns");
  check_csv(integers, 3, {3, 4, 5}, "the header", {.header = true});
  check_csv(integers, 3, {0, 1, 2, 3, 4, 5}, "", {.header = false});
}

TEST_CASE("a column is skipped only if its heading or the user says that it is an index") {
  for (const char* header : {",a,b,c", ",0,1,2", "\"\",\"a\",\"b\",\"c\"", "Unnamed: 0,0,1,2"}) {
    check_same_table(cat(header, "\n17,1.5,-2,30\n\"Li, Na\",0.25,5,6\n"), "the index column");
  }
  check_csv_refused(",a,b\nann,,\nbob,1,2\n", 2, "in:2: column 2: the cell is empty");
  for (const char* text : {"0,7,8\n", "id,a,b\n0,7,8\n"}) {
    check_csv_refused(text, 2, "an id or a label, pass --index-column");
    check_csv(text, 2, {7, 8}, "the index column", {.index_column = true});
  }
  for (const char* header : {",a,b", ",0,1", "ID,a,b"}) {
    check_csv_refused(cat(header, "\n0,7,8\n"), 3, "seems to be an index, which leaves 2 values");
  }
  check_csv("id,a\n0,7\n", 2, {0, 7}, "the header", {.index_column = false});
  check_csv_refused("a,b,label\n1,2,\n", 2, "the line has 3 values");
}

TEST_CASE("a thousands separator is never taken for a decimal mark") {
  check_csv_refused("1,234;5\n", 2, "pass --decimal-comma");
  check_csv_refused("1.234;5\n", 2, "pass --decimal-point");
  check_csv("1,250;5\n", 2, {1.25, 5}, "", {.decimal_comma = true});
  check_csv("1,250;0,125\n", 2, {1.25, 0.125});
  check_csv_refused("1.234;0,5\n", 2,
                    "\"1.234\" has a point, but the file's decimal mark is a comma");
  check_csv_refused("\"1,234\",0.5\n", 2, "has a comma, but");
  for (const char* number : {"1.234,5", "1,234.5", "1 234", "1'234"}) {
    check_csv_refused(cat("1;2\n", number, ";2\n"), 2, "has thousands separators");
  }
  check_csv_refused("1,2\n1,234.5,2\n", 2, "would split a number in two");
}

TEST_CASE("a single column") {
  check_csv_refused("x\n1,5\n", 1, "pass --decimal-comma");
  check_csv("1,5\n2\n", 1, {1.5, 2}, "", {.decimal_comma = true});
  check_csv_refused("1\n\n2\n", 1, "in:2: column 1: the cell is empty");
  check_csv_refused("x\n\n2\n", 1, "in:2: column 1: the cell is empty");
  check_csv_refused("1\n\"\"\n", 1, "in:2: column 1: the cell is empty");
}

TEST_CASE("the layout holds to the end of the file") {
  const std::string start = repeated("1.5;2\n", 1000);
  check_csv_refused(start + "1,5;2\n", 2, "in:1001: column 1: \"1,5\" has a comma");
  check_csv_refused(start + "1,2\n", 2, "it is separated by commas, and other lines by semicolons");
  check_csv_refused(start + "a;b\n", 2, "in:1001: column 1: \"a\" is not a number");
  check_csv_refused(repeated("1;2\n", 1000) + "1,234;2\n", 2, "in:1001: column 1: \"1,234\" may");
}

TEST_CASE("a mistake is refused with its line and column") {
  check_csv_refused("1,2\n3\n", 2, "in:2: the line has 1 value, but the model takes 2 (column 2");
  check_csv_refused("1,2\n\n3,\n", 2, "in:3: column 2: the cell is empty");
  check_csv_refused("1\t2\n\t\n3\t4\n", 2,
                    "in:2: column 1: the cell is empty, as is its whole row");
  check_csv_refused("1,2,\n3,4,5\n", 2, "(column 3 is the first too many)");
  check_csv_refused("1,2\nEnd of report\n", 2, "delete \"End of report\", or make it a comment");
  check_csv_refused("1,2 3\n", 2, "\"2 3\" is not a number");
  check_csv_refused("1,1e39\n", 2, "beyond float32");
  check_csv_refused("1e-400,1e400", 2, "column 2: \"1e400\" is beyond float32");
  check_csv_refused("1,2\n\"3,4\n5,6\n", 2, "in:2: a quote is never closed");
  check_csv_refused("\n", 2, "no rows");
  check_csv_refused("a,b\n", 2, "no rows");
  check_csv_refused(repeated("1,", 200'000), 2, "in:1: the line is longer than the limit");
}

}  // namespace
}  // namespace denserun::testing
