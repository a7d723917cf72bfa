// Classifies one image inside your own program: embed MODEL
#include <denserun/denserun.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  const denserun::Runtime runtime;  // Or Runtime(denserun::Policy::load("edge.toml")).
  const denserun::Model model = denserun::Model::load(argc > 1 ? argv[1] : "model.bin");
  const denserun::Session session = runtime.open(model, {"classifier"});
  session.wait_ready();  // Optional: the CPU answers while the GPU starts.

  const std::vector<float> image(model.inputs()[0].width(), 0.5F);
  std::vector<float> scores(model.outputs()[0].width());
  const denserun::Outcome outcome = session.run(image, scores);

  std::cout << "first score: " << scores[0] << '\n';
  if (outcome.degraded) std::cout << runtime.health().to_json();  // Says why, and what to do.
} catch (const denserun::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
