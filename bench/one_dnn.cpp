#include <map>
#include <memory>

#include "contender.hpp"

#ifdef DENSERUN_HAS_ONE_DNN
#include <oneapi/dnnl/dnnl.hpp>

// Clang may have no omp.h.
extern "C" void omp_set_num_threads(int count);
#endif

namespace denserun::bench {

#ifdef DENSERUN_HAS_ONE_DNN
namespace {

/// One primitive for each layer, with weights in the layout that it prefers and the activation
/// fused. All memory is bound in advance.
class OneDnn {
 public:
  OneDnn(const Workload& workload, Floats& output) {
    dnnl::memory values = bind(workload.rows, workload.input);
    for (const Layer& layer : workload.layers) {
      values = add_layer(layer, values,
                         &layer == &workload.layers.back()
                             ? bind(workload.rows, output)
                             : dnnl::memory(matrix(workload.rows, layer.outputs), engine_));
    }
    if (workload.ends_in_softmax) add_softmax(values);
  }

  void run() {
    for (const Step& step : steps_) {
      dnnl::error::wrap_c_api(
          dnnl_primitive_execute(step.primitive.get(), stream_.get(),
                                 static_cast<int>(step.arguments.size()), step.arguments.data()),
          "a primitive failed");
    }
    stream_.wait();
  }

 private:
  using Tag = dnnl::memory::format_tag;

  /// With arguments as the C API takes them, since the C++ one allocates in each call.
  struct Step {
    dnnl::primitive primitive;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  static dnnl::memory::desc matrix(std::size_t rows, std::size_t width, Tag tag = Tag::ab) {
    return {{static_cast<dnnl::memory::dim>(rows), static_cast<dnnl::memory::dim>(width)},
            dnnl::memory::data_type::f32,
            tag};
  }

  static dnnl::primitive_attr fusing(Activation::Kind kind) {
    const std::map<Activation::Kind, std::pair<dnnl::algorithm, float>> functions{
        {Activation::Kind::kRelu, {dnnl::algorithm::eltwise_relu, 0}},
        {Activation::Kind::kTanh, {dnnl::algorithm::eltwise_tanh, 0}},
        {Activation::Kind::kElu, {dnnl::algorithm::eltwise_elu, 1}},
        {Activation::Kind::kSigmoid, {dnnl::algorithm::eltwise_logistic, 0}}};
    dnnl::post_ops after;
    if (kind != Activation::Kind::kIdentity)
      after.append_eltwise(functions.at(kind).first, functions.at(kind).second, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(after);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
  }

  [[nodiscard]] dnnl::memory bind(std::size_t rows, const Floats& values) const {
    return {matrix(rows, values.size() / rows), engine_, const_cast<float*>(values.data())};
  }

  dnnl::memory add_layer(const Layer& layer, const dnnl::memory& x, const dnnl::memory& y) {
    const dnnl::memory bias = bind(1, layer.bias);
    const dnnl::matmul::primitive_desc product(
        engine_, x.get_desc(), matrix(layer.inputs, layer.outputs, Tag::any), bias.get_desc(),
        y.get_desc(), fusing(layer.activation));
    dnnl::memory plain(matrix(layer.inputs, layer.outputs, Tag::ba), engine_,
                       const_cast<float*>(layer.weights.data()));
    dnnl::memory packed(product.weights_desc(), engine_);
    dnnl::reorder(plain, packed).execute(stream_, plain, packed);
    add_step(dnnl::matmul(product),
             {{DNNL_ARG_SRC, x},
              {DNNL_ARG_WEIGHTS, packed},
              {DNNL_ARG_BIAS, bias},
              {DNNL_ARG_DST, y},
              {DNNL_ARG_SCRATCHPAD, dnnl::memory(product.scratchpad_desc(), engine_)}});
    return y;
  }

  void add_softmax(const dnnl::memory& y) {
    const dnnl::softmax_forward::primitive_desc softmax(engine_, dnnl::prop_kind::forward_inference,
                                                        dnnl::algorithm::softmax_accurate,
                                                        y.get_desc(), y.get_desc(), 1);
    add_step(dnnl::softmax_forward(softmax), {{DNNL_ARG_SRC, y}, {DNNL_ARG_DST, y}});
  }

  void add_step(const dnnl::primitive& primitive, const std::map<int, dnnl::memory>& arguments) {
    steps_.push_back({primitive, {}});
    for (const auto& [role, memory] : arguments)
      steps_.back().arguments.push_back({role, kept_.emplace_back(memory).get()});
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::vector<dnnl::memory> kept_;
  std::vector<Step> steps_;
};

}  // namespace

Contender one_dnn(const Workload& workload, Floats& output) {
  omp_set_num_threads(1);
  return [network = std::make_shared<OneDnn>(workload, output)] { network->run(); };
}
#else
Contender one_dnn(const Workload& /*workload*/, Floats& /*output*/) { return {}; }
#endif

}  // namespace denserun::bench
