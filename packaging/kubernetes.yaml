# The server on Kubernetes, from the image of packaging/Containerfile. It takes a volume claim
# `denserun-models` that holds the models, and a secret `denserun-token`. See docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: denserun
data:
  serve.toml: |
    [server]
    models = "/models"
    host = "0.0.0.0"
    port = 8080
    token_file = "/etc/denserun-token/token"

    [telemetry]
    log_format = "json"
    status_file = "/tmp/status.json"
    journal_file = "/tmp/journal"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: denserun
spec:
  selector:
    matchLabels: {app: denserun}
  template:
    metadata:
      labels: {app: denserun}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: denserun
          image: denserun:0.3.0
          args: [serve, /etc/denserun/serve.toml]
          ports:
            - {name: http, containerPort: 8080}
          # Both pass while the CPU answers. A restart would repair nothing that a new worker does not.
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
          resources:
            # Ask for the CPU that the load would take with no GPU, which denserun_cpu_share shows.
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi, nvidia.com/gpu: 1}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/denserun, readOnly: true}
            - {name: token, mountPath: /etc/denserun-token, readOnly: true}
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: denserun}}
        - {name: token, secret: {secretName: denserun-token}}
        - {name: models, persistentVolumeClaim: {claimName: denserun-models, readOnly: true}}
        - {name: tmp, emptyDir: {sizeLimit: 512Mi}}
---
apiVersion: v1
kind: Service
metadata:
  name: denserun
spec:
  selector: {app: denserun}
  ports:
    - {name: http, port: 8080, targetPort: http}
