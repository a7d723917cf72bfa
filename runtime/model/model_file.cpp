#include "model/model_file.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "model/refusal.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace denserun {
namespace {

static_assert(std::endian::native == std::endian::little, "model.bin is little-endian");

// The high byte and the line ending show a transfer that treated the file as text.
constexpr std::string_view kMagic =
    "\x89"
    "DENSE\r\n";
constexpr std::size_t kAlignment = 64;

struct Header {
  std::array<char, 8> magic;
  std::uint64_t checksum;  // Of every byte after it.
  std::uint32_t version;
  std::uint32_t reserved;
  std::uint64_t file_size;
};
static_assert(sizeof(Header) == 32);
constexpr std::size_t kChecksummedFrom = offsetof(Header, version);

std::size_t padding_after(std::size_t offset) { return -offset % kAlignment; }

/// Integers of every type, enumerators and flags are all stored in 32 bits.
template <class T>
concept Word = std::is_integral_v<T> || std::is_enum_v<T>;

class Writer {
 public:
  explicit Writer(std::uint32_t version) : version_(version) {}

  [[nodiscard]] std::uint32_t version() const { return version_; }

  void put(const Word auto& word) { put_raw(static_cast<std::uint32_t>(word)); }
  void put(float number) { put_raw(number); }
  void put(const std::string& text) {
    put(text.size());
    bytes_ += text;
  }
  void put(const std::vector<float>& array) {
    put(array.size());
    bytes_.append(padding_after(bytes_.size()), '\0');
    bytes_.append(reinterpret_cast<const char*>(array.data()), array.size() * sizeof(float));
  }
  template <class T>
  void put(const std::vector<T>& list) {
    put(list.size());
    for (const T& item : list) put(item);
  }
  void operator()(const auto&... fields) { (put(fields), ...); }

  std::string finish() && {
    Header header{{}, 0, version_, 0, bytes_.size()};
    kMagic.copy(header.magic.data(), kMagic.size());
    std::memcpy(bytes_.data(), &header, sizeof header);
    header.checksum = hash_bytes(std::string_view(bytes_).substr(kChecksummedFrom));
    std::memcpy(bytes_.data(), &header, sizeof header);
    return std::move(bytes_);
  }

 private:
  void put_raw(auto value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }

  std::uint32_t version_;
  std::string bytes_ = std::string(sizeof(Header), '\0');
};

/// Checks every size against what is left of the file before it allocates.
class Reader {
 public:
  Reader(std::string_view bytes, std::uint32_t version) : bytes_(bytes), version_(version) {}

  [[nodiscard]] std::uint32_t version() const { return version_; }

  std::uint32_t word() { return get_raw<std::uint32_t>(); }

  template <Word T>
  void get(T& value) {
    value = static_cast<T>(word());
  }
  void get(float& number) { number = get_raw<float>(); }
  void get(std::string& text) { text = take(word()); }
  void get(std::vector<float>& array) {
    const std::size_t count = word();
    take(padding_after(offset_));
    const std::string_view data = take(count * sizeof(float));
    array.resize(count);
    data.copy(reinterpret_cast<char*>(array.data()), data.size());
  }
  template <class T>
  void get(std::vector<T>& list) {
    for (std::uint32_t left = word(); left > 0; --left) get(list.emplace_back());
  }
  void operator()(auto&... fields) { (get(fields), ...); }

  [[nodiscard]] std::size_t offset() const { return offset_; }

 private:
  std::string_view take(std::size_t count) {
    if (count > bytes_.size() - offset_) malformed("a field runs past the end of the file");
    return bytes_.substr(std::exchange(offset_, offset_ + count), count);
  }

  template <class T>
  T get_raw() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view bytes_;
  std::uint32_t version_;
  std::size_t offset_ = sizeof(Header);
};

/// The stored fields of each kind of record, in order, for reading and writing alike.
template <class Record>
void transfer(auto& archive, Record& record) {
  using Type = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<Type, TensorSpec>) {
    archive(record.name, record.type, record.row_shape);
    if (archive.version() >= 2) archive(record.is_constant);
    if (archive.version() >= 3) archive(record.columns, record.labels);
  } else if constexpr (std::is_same_v<Type, Activation>) {
    archive(record.kind, record.alpha, record.beta);
  } else if constexpr (std::is_same_v<Type, Dense>) {
    transfer(archive, record.activation);
    archive(record.weights, record.bias);
  } else if constexpr (std::is_same_v<Type, Activate>) {
    transfer(archive, record.activation);
  } else if constexpr (std::is_same_v<Type, Affine>) {
    archive(record.scale, record.shift);
  } else if constexpr (std::is_same_v<Type, Arithmetic> || std::is_same_v<Type, Reduce>) {
    archive(record.kind);
  } else if constexpr (std::is_same_v<Type, Softmax>) {
    archive(record.logarithm);
  } else if constexpr (std::is_same_v<Type, Fill>) {
    archive(record.values);
  } else if constexpr (std::is_same_v<Type, Select>) {
    archive(record.columns);
  } else if constexpr (std::is_same_v<Type, LayerNorm>) {
    archive(record.epsilon, record.centred);
  } else if constexpr (std::is_same_v<Type, Lookup>) {
    archive(record.entry_width, record.table);
  } else if constexpr (std::is_same_v<Type, Node>) {
    archive(record.operands);
    if (archive.version() >= 2) archive(record.groups);
    std::visit([&](auto& operation) { transfer(archive, operation); }, record.operation);
  } else {
    static_assert(std::is_empty_v<Type>, "list this record's fields");
  }
}

template <std::size_t kIndex = 0>
Operation operation_with_code(std::uint32_t code) {
  if constexpr (kIndex == std::variant_size_v<Operation>) {
    malformed("unknown operation ", code);
  } else {
    return code == kIndex ? Operation(std::in_place_index<kIndex>)
                          : operation_with_code<kIndex + 1>(code);
  }
}

Graph read_graph(Reader& reader) {
  Graph graph;
  for (std::uint32_t left = reader.word(); left > 0; --left) {
    Node node{operation_with_code(reader.word())};
    if (node.is_input()) {
      TensorSpec spec;
      transfer(reader, spec);
      graph.add_input(std::move(spec));
    } else {
      transfer(reader, node);
      graph.add(std::move(node.operation), std::move(node.operands), node.groups);
    }
  }
  for (std::uint32_t left = reader.word(); left > 0; --left) {
    TensorSpec spec;
    transfer(reader, spec);
    graph.add_output(std::move(spec), reader.word());
  }
  graph.require_complete();
  return graph;
}

Samples read_samples(Reader& reader, const Graph& graph) {
  Samples samples;
  reader(samples.rows);
  if (samples.rows == 0) malformed("there are no sample rows");
  const auto read_rows = [&](const Port& port, std::vector<std::vector<float>>& lists) {
    reader(lists.emplace_back());
    if (lists.back().size() != samples.rows * port.spec.width()) {
      malformed("the sample rows do not fit ", quote(port.spec.name));
    }
  };
  for (const Port& input : graph.inputs()) read_rows(input, samples.inputs);
  for (const Port& output : graph.outputs()) {
    read_rows(output, samples.expected);
    read_rows(output, samples.tolerances);
  }
  return samples;
}

Header read_header(std::string_view bytes) {
  if (!looks_like_model_file(bytes)) malformed("this is not a denserun model");
  if (bytes.size() < sizeof(Header)) {
    malformed("the file is cut short: it has ", count_of(bytes.size(), "byte"),
              ", less than a header");
  }
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

/// The header is the same in every version, so damage is never mistaken for a newer format.
void check_envelope(std::string_view bytes) {
  const Header header = read_header(bytes);
  if (bytes.size() != header.file_size) {
    malformed(bytes.size() < header.file_size ? "the file is cut short" : "the file is damaged",
              ": it has ", bytes.size(), " bytes, but its header says ", header.file_size);
  }
  if (hash_bytes(bytes.substr(kChecksummedFrom)) != header.checksum) {
    malformed("the file is damaged: its checksum does not match; copy or convert it again");
  }
  if (header.version > kFormatVersion) {
    unsupported("the file has format version ", header.version, ", newer than the ", kFormatVersion,
                " that this denserun reads; upgrade denserun or convert the model again");
  }
  if (header.version == 0) malformed("the file has format version 0, which never existed");
}

}  // namespace

bool looks_like_model_file(std::string_view bytes) {
  return bytes.starts_with(kMagic) || (!bytes.empty() && kMagic.starts_with(bytes));
}

std::string encode_model_file(const Graph& graph, const Samples& samples, std::uint32_t version) {
  Writer writer(version);
  writer(graph.nodes().size());
  auto input = graph.inputs().begin();
  for (const Node& node : graph.nodes()) {
    writer(node.operation.index());
    if (node.is_input()) {
      transfer(writer, (input++)->spec);
    } else {
      transfer(writer, node);
    }
  }
  writer(graph.outputs().size());
  for (const Port& output : graph.outputs()) {
    transfer(writer, output.spec);
    writer(output.value);
  }
  writer(samples.rows);
  for (const std::vector<float>& rows : samples.inputs) writer(rows);
  for (std::size_t i = 0; i < samples.expected.size(); ++i) {
    writer(samples.expected[i], samples.tolerances[i]);
  }
  return std::move(writer).finish();
}

ModelFile decode_model_file(std::string_view bytes) {
  check_envelope(bytes);
  Reader reader(bytes, read_header(bytes).version);
  try {
    Graph graph = read_graph(reader);
    Samples samples = read_samples(reader, graph);
    if (reader.offset() != bytes.size()) malformed("there are bytes after the sample rows");
    return {std::move(graph), std::move(samples), reader.version()};
  } catch (const Error& error) {
    malformed("the file is inconsistent before byte ", reader.offset(), ": ", error.what());
  }
}

std::uint64_t model_file_checksum(std::string_view bytes) { return read_header(bytes).checksum; }

}  // namespace denserun
