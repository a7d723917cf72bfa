// Einsum of one or two operands, in which Keras writes attention. It becomes a matrix product.

#include <algorithm>
#include <array>
#include <string>

#include "import/onnx_operators.hpp"
#include "model/refusal.hpp"

namespace denserun::onnx {
namespace {

/// A tensor with a letter for each of its axes.
struct Term {
  Tensor tensor;
  std::string letters;

  [[nodiscard]] bool has(char letter) const { return letters.find(letter) != std::string::npos; }
};

/// Stand for the axes of "...", which line up at their last.
constexpr std::string_view kUnnamedAxes = "0123456789:;<=>?";
static_assert(kUnnamedAxes.size() == kMaxRank);

std::string spelled_out(std::string letters, std::size_t unnamed) {
  const std::size_t dots = letters.find("...");
  if (dots != std::string::npos) letters.replace(dots, 3, kUnnamedAxes.substr(kMaxRank - unnamed));
  if (letters.size() > kMaxRank) malformed("its equation does not fit its inputs");
  for (const char letter : letters) {
    if (std::ranges::count(letters, letter) > 1) unsupported("it cannot take a diagonal");
  }
  return letters;
}

std::string letters_where(std::string letters, auto is_kept) {
  std::erase_if(letters, std::not_fn(is_kept));
  return letters;
}

/// Sums over the axes that `letters` lack, and puts the rest in that order.
Tensor arranged(TensorGraph& graph, const Term& term, const std::string& letters) {
  Axes summed;
  std::string left;
  for (std::size_t axis = 0; axis < term.letters.size(); ++axis) {
    letters.find(term.letters[axis]) == std::string::npos ? summed.push_back(axis)
                                                          : left.push_back(term.letters[axis]);
  }
  if (left.size() != letters.size()) malformed("its result has an axis that no input has");
  Axes order;
  for (const char letter : letters) order.push_back(left.find(letter));
  if (summed.empty()) return permute(graph, term.tensor, order);
  return permute(
      graph, remove_axes(graph, reduce_along(graph, term.tensor, summed, Reduce{}), summed), order);
}

Term contract(TensorGraph& graph, const Term& a, const Term& b, const Term& result) {
  const auto stack =
      letters_where(a.letters, [&](char each) { return b.has(each) && result.has(each); });
  const auto depth =
      letters_where(a.letters, [&](char each) { return b.has(each) && !result.has(each); });
  const auto lines =
      letters_where(a.letters, [&](char each) { return !b.has(each) && result.has(each); });
  const auto columns =
      letters_where(b.letters, [&](char each) { return !a.has(each) && result.has(each); });
  const auto sizes_in = [](const Term& term, const std::string& letters) {
    Shape sizes;
    for (const char letter : letters) sizes.push_back(term.tensor.shape[term.letters.find(letter)]);
    return sizes;
  };
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    Shape shape = sizes_in(term, stack);
    shape.insert(shape.end(), {product(sizes_in(term, down)), product(sizes_in(term, across))});
    return reshape(graph, arranged(graph, term, stack + down + across), shape);
  };
  if (sizes_in(a, depth) != sizes_in(b, depth))
    unsupported("the axes that it sums over must have the same sizes in both inputs");
  const Tensor left = matrices(a, lines, depth);
  const Tensor y = multiply_matrices(graph, left, matrices(b, depth, columns));
  Shape shape(y.shape.begin(), y.shape.end() - 2);
  for (const Shape& part : {sizes_in(a, lines), sizes_in(b, columns)})
    shape.insert(shape.end(), part.begin(), part.end());
  return {reshape(graph, y, shape), stack + lines + columns};
}

/// Without an arrow, the result has the unnamed axes and then the letters that come once, sorted.
std::string implied_result(const std::string& operands) {
  std::string letters = letters_where(operands, [&](char each) {
    return each != ',' && each != '.' && std::ranges::count(operands, each) == 1;
  });
  std::ranges::sort(letters);
  return "..." + letters;
}

Tensors einsum(const NodeContext& node) {
  constexpr std::size_t kLongestEquation = 256;
  std::string equation(node.text_attribute("equation", ""));
  if (equation.size() > kLongestEquation || node.inputs.size() > 2)
    unsupported("it can take one or two inputs");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow);
  std::vector<Term> terms;
  std::size_t most_unnamed = 0;
  std::string_view rest = operands;
  for (std::size_t i = 0; i < std::max<std::size_t>(node.inputs.size(), 1); ++i) {
    const Tensor& x = node.real_input(i);
    const std::string letters(take_until(rest, ','));
    const std::size_t unnamed = x.rank() - std::min(x.rank(), spelled_out(letters, 0).size());
    most_unnamed = std::max(most_unnamed, unnamed);
    terms.push_back({x, spelled_out(letters, unnamed)});
    if (terms.back().letters.size() != x.rank()) malformed("its equation does not fit its inputs");
  }
  const Term result{{},
                    spelled_out(arrow == std::string::npos ? implied_result(operands)
                                                           : equation.substr(arrow + 2),
                                most_unnamed)};
  const Term whole =
      terms.size() == 1 ? terms[0] : contract(node.graph, terms[0], terms[1], result);
  return {arranged(node.graph, whole, result.letters)};
}

}  // namespace

std::span<const Translator> einsum_operators() {
  static constexpr auto kTable = std::to_array<Translator>({
      {"Einsum", einsum},
  });
  return kTable;
}

}  // namespace denserun::onnx
