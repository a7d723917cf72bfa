# Lets an InferenceService name `runtime: denserun`. The image is that of packaging/Containerfile.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: denserun
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - {name: onnx, version: "1"}
    - {name: denserun}
  protocolVersions: [v1, v2]
  containers:
    - name: kserve-container
      image: denserun:0.3.0
      command: [denserun, serve]
      args: [/mnt/models, "--model-name={{.Name}}", --host=0.0.0.0, --port=8080]
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
      livenessProbe:
        httpGet: {path: /v2/health/live, port: 8080}
      resources:
        requests: {cpu: "1", memory: 1Gi}
