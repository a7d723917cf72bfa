// The same from C: embed_c MODEL
#include <denserun/denserun.h>
#include <stdio.h>
#include <stdlib.h>

static char* error;

static void check(denserun_status status) {
  if (status == DENSERUN_OK) return;
  fprintf(stderr, "%s\n", error ? error : "out of memory");
  exit(1);
}

int main(int argc, char** argv) {
  denserun_runtime* runtime;
  denserun_model* model;
  denserun_session* session;
  check(denserun_runtime_create(NULL, NULL, NULL, &runtime, &error));
  check(denserun_model_load(argc > 1 ? argv[1] : "model.bin", &model, &error));
  check(denserun_session_open(runtime, model, "classifier", 1, &session, &error));
  denserun_session_wait_ready(session, DENSERUN_NO_TIMEOUT);  // Optional.

  float image[28 * 28];
  float scores[10];
  for (int i = 0; i < 28 * 28; ++i) image[i] = 0.5F;
  const denserun_input input = {image, 28 * 28};
  const denserun_output output = {scores, 10, DENSERUN_FLOAT32};
  denserun_outcome outcome;
  check(
      denserun_session_run(session, &input, 1, &output, 1, DENSERUN_NO_TIMEOUT, &outcome, &error));
  printf("first score: %g, from the %s\n", scores[0], outcome.gpu_rows > 0 ? "GPU" : "CPU");

  denserun_session_free(session);
  denserun_model_free(model);
  denserun_runtime_free(runtime);
  return 0;
}
