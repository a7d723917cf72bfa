#include "denserun/model_builder.hpp"

#include "api/model_impl.hpp"
#include "model/fusion.hpp"
#include "model/refusal.hpp"

namespace denserun {
namespace {

std::vector<float> copy_as_floats(const InputView& view) {
  std::vector<float> floats(view.size());
  const std::size_t fitting = convert(view, ElementType::kFloat32, floats);
  if (fitting < view.size())
    malformed("a layer ", explain_misfit(ElementType::kFloat32, number_at(view, fitting)));
  return floats;
}

}  // namespace

struct ModelBuilder::Impl {
  Value add(Operation operation, Value x) {
    return Value{graph.add(std::move(operation), {static_cast<ValueId>(x)})};
  }

  Graph graph;
};

ModelBuilder::ModelBuilder() : impl_(std::make_unique<Impl>()) {}
ModelBuilder::ModelBuilder(ModelBuilder&& other) noexcept = default;
ModelBuilder& ModelBuilder::operator=(ModelBuilder&& other) noexcept = default;
ModelBuilder::~ModelBuilder() = default;

ModelBuilder::Value ModelBuilder::input(std::string name, std::vector<std::size_t> row_shape) {
  return Value{
      impl_->graph.add_input({std::move(name), ElementType::kFloat32, std::move(row_shape)})};
}

ModelBuilder::Value ModelBuilder::dense(Value x, InputView weights, InputView bias,
                                        Activation activation) {
  const std::size_t inputs = impl_->graph.width(static_cast<ValueId>(x));
  return impl_->add(
      Dense{transpose(copy_as_floats(weights), inputs), copy_as_floats(bias), activation}, x);
}

ModelBuilder::Value ModelBuilder::softmax(Value x) { return impl_->add(Softmax{}, x); }

ModelBuilder::Value ModelBuilder::argmax(Value x) { return impl_->add(ArgMax{}, x); }

void ModelBuilder::output(std::string name, Value value) {
  Graph& graph = impl_->graph;
  const auto id = static_cast<ValueId>(value);
  TensorSpec spec{std::move(name), ElementType::kFloat32, {graph.width(id)}};
  if (std::holds_alternative<ArgMax>(graph.nodes()[id].operation)) {
    spec.type = ElementType::kInt64;
    spec.row_shape.clear();
  }
  graph.add_output(std::move(spec), id);
}

Model ModelBuilder::build() const { return Model(Model::Impl::of({fuse(impl_->graph), {}})); }

}  // namespace denserun
