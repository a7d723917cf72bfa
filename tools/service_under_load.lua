-- For wrk with one connection per thread: wrk ... URL -- FOLDER
-- Posts one image again and again in binary, to the model a or b. FOLDER gets a CSV file per thread,
-- with each request's start, end, status and GPU rows, and wrk's own count of errors.

local ffi = require("ffi")
ffi.cdef("int clock_gettime(int clock, long* time);")
local CLOCK_MONOTONIC = 1
local time = ffi.new("long[2]")

local function now()
  ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

local threads = {}

function setup(thread)
  table.insert(threads, thread)
  thread:set("id", #threads)
end

local post, log, started

function init(arguments)
  folder = arguments[1]
  local head = '{"inputs":[{"name":"input","datatype":"FP32","shape":[1,28,28],'
    .. '"parameters":{"binary_data_size":3136}}],"parameters":{"binary_data_output":true}}'
  local path = "/v2/models/" .. (id % 2 == 0 and "a" or "b") .. "/infer"
  local image = ffi.string(ffi.new("float[784]", 0.5), 3136)
  post = wrk.format("POST", path, {["Inference-Header-Content-Length"] = #head}, head .. image)
  log = assert(io.open(folder .. "/requests" .. id .. ".csv", "w"))
  log:setvbuf("line")
end

function request()
  started = now()
  return post
end

function response(status, _, body)
  log:write(("%.6f,%.6f,%d,%s\n"):format(started, now(), status, body:match('"gpu_rows":(%d+)') or 0))
end

function done(summary)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  local file = assert(io.open(threads[1]:get("folder") .. "/errors", "w"))
  file:write(errors)
  file:close()
end
