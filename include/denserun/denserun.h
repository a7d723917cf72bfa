// The C API, for C99, for other languages, and for C++ that is built without exceptions.
//
// Errors. A function that can fail returns a denserun_status, and no exception leaves it. Its last
// parameter, `error`, may be NULL. Otherwise a failure sets `*error` to a message that names the
// place and the cause, or to NULL if there was no memory for one; success leaves it alone. A
// failure sets a handle or a string that was asked for to NULL.
//
// Ownership. The caller frees each handle with its own _free function, and each `char*` with
// denserun_string_free; all of those accept NULL. Handles may be freed in any order, since each
// keeps alive what it needs. A `const char*` belongs to the library. Arguments are not kept after
// the call, except for the log callback and its context.
//
// Pointers must not be NULL unless a comment allows it. Functions that return a status check that.
//
// Threads. Many threads may use a handle at once through the functions that take it as const.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "denserun/export.hpp"

#ifdef __cplusplus
extern "C" {
#endif

/// Later versions may add values. Each is explained in error.hpp, except for the last.
typedef enum denserun_status {
  DENSERUN_OK = 0,
  DENSERUN_INVALID_ARGUMENT = 1,
  DENSERUN_IO = 2,
  DENSERUN_BAD_MODEL = 3,
  DENSERUN_UNSUPPORTED_MODEL = 4,
  DENSERUN_BAD_POLICY = 5,
  DENSERUN_GPU_UNAVAILABLE = 6,
  DENSERUN_DEADLINE_EXCEEDED = 7,
  DENSERUN_RESOURCE_EXHAUSTED = 8,
  DENSERUN_INTERNAL = 9  ///< A bug in denserun.
} denserun_status;

/// In place of a timeout. So is any other negative number.
#define DENSERUN_NO_TIMEOUT (-1)

/// As "MAJOR.MINOR.PATCH".
DENSERUN_API const char* denserun_version(void);
DENSERUN_API void denserun_string_free(char* string);

// Policies. policy.hpp explains the layers; one that is refused changes nothing.

typedef struct denserun_policy denserun_policy;

/// The built-in policy, under the file that DENSERUN_POLICY names if `use_environment`.
DENSERUN_API denserun_status denserun_policy_create(bool use_environment, denserun_policy** policy,
                                                    char** error);
DENSERUN_API denserun_status denserun_policy_add_file(denserun_policy* policy, const char* path,
                                                      char** error);
DENSERUN_API denserun_status denserun_policy_add_text(denserun_policy* policy, const char* toml,
                                                      char** error);
/// Sets one key, as in "gpu.mode=require".
DENSERUN_API denserun_status denserun_policy_set(denserun_policy* policy, const char* assignment,
                                                 char** error);
DENSERUN_API void denserun_policy_free(denserun_policy* policy);

// Models.

typedef struct denserun_model denserun_model;

typedef enum denserun_type {
  DENSERUN_FLOAT32 = 0,
  DENSERUN_INT64 = 1,
  DENSERUN_FLOAT64 = 2,
  // The others are for inputs only.
  DENSERUN_BOOL = 3,  ///< One byte.
  DENSERUN_INT8 = 4,
  DENSERUN_UINT8 = 5,
  DENSERUN_INT16 = 6,
  DENSERUN_UINT16 = 7,
  DENSERUN_INT32 = 8,
  DENSERUN_UINT32 = 9,
  DENSERUN_UINT64 = 10,
  DENSERUN_FLOAT16 = 11,
  DENSERUN_BFLOAT16 = 12,
  DENSERUN_TEXT = 13  ///< A denserun_text.
} denserun_type;

/// UTF-8 bytes in the caller's memory, 1,024 at most. A single zero byte is a missing text.
typedef struct denserun_text {
  const char* data;
  size_t size;
} denserun_text;

/// One input or output of a model.
typedef struct denserun_tensor_spec {
  const char* name;  ///< It lasts as long as the model's handle.
  /// An input of numbers takes any numbers, but refuses a value that this one cannot hold. An
  /// output takes this one, or either of FLOAT32 and FLOAT64 for the other.
  denserun_type type;
  size_t width;  ///< The number of values in one row.
} denserun_tensor_spec;

/// Reads a model.bin or an ONNX file. `denserun convert` makes a model.bin of safetensors.
DENSERUN_API denserun_status denserun_model_load(const char* path, denserun_model** model,
                                                 char** error);
DENSERUN_API denserun_status denserun_model_from_bytes(const void* data, size_t size,
                                                       denserun_model** model, char** error);
/// Each returns an array in model order, which lasts as long as the handle, and sets `*count`.
DENSERUN_API const denserun_tensor_spec* denserun_model_inputs(const denserun_model* model,
                                                               size_t* count);
DENSERUN_API const denserun_tensor_spec* denserun_model_outputs(const denserun_model* model,
                                                                size_t* count);
/// The text of a class, from its number in an output. NULL if the model has none for it. It lasts
/// as long as the handle.
DENSERUN_API const char* denserun_model_label(const denserun_model* model, size_t output,
                                              int64_t number);
DENSERUN_API void denserun_model_free(denserun_model* model);

// Runtimes: the GPUs of one policy.

typedef struct denserun_runtime denserun_runtime;

typedef enum denserun_log_level {
  DENSERUN_LOG_INFO = 0,
  DENSERUN_LOG_WARNING = 1,
  DENSERUN_LOG_ERROR = 2
} denserun_log_level;

/// Called one message at a time, on any thread, until the runtime and all its sessions are freed.
/// It should be quick, and must not use them.
typedef void (*denserun_log_callback)(void* context, denserun_log_level level, const char* message);

typedef enum denserun_state {
  DENSERUN_STATE_STARTING = 0,
  DENSERUN_STATE_HEALTHY = 1,
  DENSERUN_STATE_DEGRADED = 2,  ///< An incident is active.
  DENSERUN_STATE_FAILED = 3     ///< No model may be served at all.
} denserun_state;

/// A NULL `policy` is the built-in one under DENSERUN_POLICY. A NULL `on_log` logs to standard
/// error. `log_context` is only passed on.
DENSERUN_API denserun_status denserun_runtime_create(const denserun_policy* policy,
                                                     denserun_log_callback on_log,
                                                     void* log_context, denserun_runtime** runtime,
                                                     char** error);
/// Puts `policy` in place of the current one, and loses no call. See docs/policy.md. To read a file
/// again, create a new policy: on the old one, a key that was deleted would keep its value.
DENSERUN_API denserun_status denserun_runtime_reload(const denserun_runtime* runtime,
                                                     const denserun_policy* policy, char** error);
DENSERUN_API denserun_status denserun_runtime_state(const denserun_runtime* runtime,
                                                    denserun_state* state, char** error);
/// The report that docs/monitoring.md describes.
DENSERUN_API denserun_status denserun_runtime_health_json(const denserun_runtime* runtime,
                                                          char** json, char** error);
DENSERUN_API denserun_status denserun_runtime_health_prometheus(const denserun_runtime* runtime,
                                                                char** metrics, char** error);
DENSERUN_API void denserun_runtime_free(denserun_runtime* runtime);

// Sessions: one model on a runtime.

typedef struct denserun_session denserun_session;

/// Contiguous rows in the caller's memory. `size` counts values, not rows or bytes.
typedef struct denserun_input {
  const float* data;
  size_t size;
} denserun_input;

/// The same in any type.
typedef struct denserun_typed_input {
  const void* data;
  size_t size;
  denserun_type type;
} denserun_typed_input;

typedef struct denserun_output {
  void* data;
  size_t size;
  denserun_type type;
} denserun_output;

/// How a call was answered.
typedef struct denserun_outcome {
  size_t gpu_rows;
  size_t cpu_rows;
  bool degraded;         ///< A GPU failure, or a workaround for one, shaped this call.
  bool verified;         ///< Every row was computed by the CPU or checked.
  bool late;             ///< The answer came after the timeout.
  uint64_t reserved[3];  ///< Set to zero. Room for later versions, since the caller allocates this.
} denserun_outcome;

/// `name` selects the policy's [model.NAME]; NULL is "model". `max_rows` is the largest call
/// expected, or 0 if unknown. It never waits for the GPU.
DENSERUN_API denserun_status denserun_session_open(const denserun_runtime* runtime,
                                                   const denserun_model* model, const char* name,
                                                   size_t max_rows, denserun_session** session,
                                                   char** error);
/// Waits until the GPU has been admitted, or given up on and diagnosed. False if the timeout came
/// first.
DENSERUN_API bool denserun_session_wait_ready(const denserun_session* session, int64_t timeout_us);
/// Computes every row: one view per input and output, in model order, none overlapping an output.
/// Rows move to the CPU in time to meet the timeout. `outcome` may be NULL. A row that has no
/// answer, such as an id outside its table, gives DENSERUN_INVALID_ARGUMENT, and then nothing is
/// written.
DENSERUN_API denserun_status denserun_session_run(const denserun_session* session,
                                                  const denserun_input* inputs, size_t input_count,
                                                  const denserun_output* outputs,
                                                  size_t output_count, int64_t timeout_us,
                                                  denserun_outcome* outcome, char** error);
/// The same for inputs of any type.
DENSERUN_API denserun_status denserun_session_run_typed(const denserun_session* session,
                                                        const denserun_typed_input* inputs,
                                                        size_t input_count,
                                                        const denserun_output* outputs,
                                                        size_t output_count, int64_t timeout_us,
                                                        denserun_outcome* outcome, char** error);

/// Serves `model` in place of the present one, and loses no call. Its rows must have the same
/// shapes and types. Once this returns, no call is using the old one.
DENSERUN_API denserun_status denserun_session_replace(const denserun_session* session,
                                                      const denserun_model* model, char** error);
DENSERUN_API void denserun_session_free(denserun_session* session);

#ifdef __cplusplus
}
#endif
