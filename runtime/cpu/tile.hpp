#pragma once

// The inner loop of the dense layer, for kernels.cpp alone.
//
// A tile of rows by vectors stays in registers from its first sum to its last. Each step loads one
// row of a panel and broadcasts one input per row; the compiler unrolls the tile and contracts the
// products into fused multiply-adds.

#include <cstdint>

#include "cpu/kernels.hpp"
#include "cpu/lanes.hpp"

namespace denserun {
namespace {

constexpr std::size_t kPanelWidth = std::size_t{kTileVectors} * kLanes;
constexpr int kTermsPerStep = 4;

/// Rows that lie `stride` floats apart.
template <class Float>
struct Strided {
  Float* first;
  std::size_t stride;

  [[nodiscard]] Float* row(std::size_t index) const { return first + index * stride; }
};

/// y = max(seeds + x * weights, floor), for one panel or a few that follow one another.
struct PanelProduct {
  Strided<const float> x;
  const float* weights;
  std::size_t depth;
  /// The bias, with a stride of zero, or the sums of the slabs before.
  Strided<const float> seeds;
  Strided<float> y;
  /// Zero gives ReLU.
  float floor;
  /// For a single row, the `terms` inputs to use; or null for all.
  const std::uint16_t* listed;
  std::size_t terms;
};

/// Walks through the weights that come next and asks for them early, a little with each step.
struct Lookahead {
  const float* next;
  std::size_t step;

  void advance() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }
};

template <int kCount>
void unrolled(auto step) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kCount; ++i) step(i);
}

/// A small tile would wait for its own sums, so it keeps several sets and adds them up at the end.
constexpr int chains_for(int sums) { return sums > kIndependentSums / 2 ? 1 : sums > 2 ? 2 : 4; }

// Plain arrays, because std::array's functions would be shared among the instruction sets.
// NOLINTBEGIN(modernize-avoid-c-arrays)

template <int kRows, int kVectors, bool kListed = false>
[[gnu::flatten]] void multiply_tile(const PanelProduct& product, std::size_t first_row,
                                    Lookahead& ahead) {
  constexpr int kChains = chains_for(kRows * kVectors);
  const auto each = [](auto step) {
    unrolled<kRows>([&](auto row) { unrolled<kVectors>([&](auto vector) { step(row, vector); }); });
  };
  const Strided<const float> x{product.x.row(first_row), product.x.stride};
  constexpr std::size_t kPanelVectors = kVectors < kTileVectors ? kVectors : kTileVectors;
  const Strided<const float> panels{product.weights, product.depth * kPanelWidth};
  const auto weights = [&](std::size_t input, std::size_t vector) {
    return load(panels.row(vector / kPanelVectors) +
                (input * kPanelVectors + vector % kPanelVectors) * kLanes);
  };
  const Strided<const float> seeds{product.seeds.row(first_row), product.seeds.stride};
  const Strided<float> y{product.y.row(first_row), product.y.stride};

  Lanes sums[kChains][kRows][kVectors];
  each([&](auto row, auto vector) {
    unrolled<kChains>([&](auto chain) { sums[chain][row][vector].setZero(); });
    sums[0][row][vector] = load(seeds.row(row) + vector * kLanes);
  });

  Lookahead lookahead = ahead;
  const auto add_term = [&](std::size_t chain, std::size_t term) {
    const std::size_t input = kListed ? product.listed[term] : term;
    each([&](auto row, auto vector) {
      sums[chain][row][vector] += weights(input, vector) * x.row(row)[input];
    });
  };
  const std::size_t terms = kListed ? product.terms : product.depth;
  std::size_t term = 0;
  for (; term + kTermsPerStep <= terms; term += kTermsPerStep) {
    unrolled<kTermsPerStep>([&](auto i) { add_term(i % kChains, term + i); });
    if (kRows > 1) lookahead.advance();
  }
  for (; term < terms; ++term) add_term(0, term);
  ahead = lookahead;

  const float floor = product.floor;
  each([&](auto row, auto vector) {
    unrolled<kChains - 1>(
        [&](auto chain) { sums[0][row][vector] += sums[chain + 1][row][vector]; });
    store(sums[0][row][vector].max(floor), y.row(row) + vector * kLanes);
  });
}

// NOLINTEND(modernize-avoid-c-arrays)

template <int kVectors>
void multiply_one_row(const PanelProduct& product) {
  Lookahead none{};
  if (product.listed != nullptr) return multiply_tile<1, kVectors, true>(product, 0, none);
  multiply_tile<1, kVectors>(product, 0, none);
}

/// Covers the rows from `row` on with `tiles` tiles of nearly equal height, the tallest first.
template <int kVectors, int kRows = kTileRows>
void multiply_rows(const PanelProduct& product, std::size_t row, std::size_t rows,
                   std::size_t tiles, Lookahead& ahead) {
  for (; rows - row > tiles * (kRows - 1); row += kRows, --tiles)
    multiply_tile<kRows, kVectors>(product, row, ahead);
  if constexpr (kRows > 1) {
    if (tiles > 0) multiply_rows<kVectors, kRows - 1>(product, row, rows, tiles, ahead);
  }
}

/// Picks the tile's width, which is that of the panel.
template <int kVectors = kTileVectors>
void multiply_panel(const PanelProduct& product, std::size_t rows, std::size_t width) {
  if constexpr (kVectors > 1) {
    if (width < std::size_t{kVectors} * kLanes)
      return multiply_panel<kVectors - 1>(product, rows, width);
  }
  if (rows == 1) return multiply_one_row<kVectors>(product);
  // The tiles share out the next panel. Where they are few, the hardware fetches every other line.
  const std::size_t tiles = (rows + kTileRows - 1) / kTileRows;
  Lookahead ahead{product.weights + product.depth * width,
                  lesser((kTermsPerStep * width + tiles - 1) / tiles, 2 * kFloatsPerLine)};
  multiply_rows<kVectors>(product, 0, rows, tiles, ahead);
}

}  // namespace
}  // namespace denserun
