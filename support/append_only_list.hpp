#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace denserun {

/// A list that any thread may walk with no lock, while one at a time appends to it.
template <class Item>
class AppendOnlyList {
  struct Node {
    template <class... Arguments>
    explicit Node(Arguments&&... arguments) : item(std::forward<Arguments>(arguments)...) {}

    Item item;
    std::atomic<Node*> next = nullptr;
    std::unique_ptr<Node> previous;
  };

 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    Item& operator*() const { return node_->item; }
    void operator++() { node_ = node_->next; }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  template <class... Arguments>
  Item& emplace_back(Arguments&&... arguments) {
    auto node = std::make_unique<Node>(std::forward<Arguments>(arguments)...);
    std::atomic<Node*>& link = last_ ? last_->next : first_;
    node->previous = std::move(last_);
    last_ = std::move(node);
    link = last_.get();
    return last_->item;
  }

  [[nodiscard]] Iterator begin() const { return Iterator(first_); }
  [[nodiscard]] Iterator end() const { return Iterator(nullptr); }

 private:
  std::atomic<Node*> first_ = nullptr;
  std::unique_ptr<Node> last_;
};

}  // namespace denserun
