# One honed on each GPU node, which that node's pods reach through the Service. Its Secrets:
#   kubectl create secret tls hone-tls --cert tls.crt --key tls.key
#   kubectl create secret generic hone-tokens --from-file tokens
#   kubectl create secret generic hone-nats --from-file ca.crt --from-file tls.crt --from-file tls.key
# The last is a client's certificate for nats.yaml. For no fleet, drop it and the --fleet flags.
# After changing one: kubectl rollout restart daemonset/honed
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: honed
  labels: &labels {app.kubernetes.io/name: hone}
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      runtimeClassName: nvidia
      # NVML lists only the GPU's users that the caller can see.
      hostPID: true
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 7453
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # A host's folder starts as root's, and fsGroup does not apply to it.
        - name: own-store
          image: &image hone:0.2.0
          command: [chown, "7453:7453", /var/lib/hone]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: store, mountPath: /var/lib/hone}
      containers:
        - name: honed
          image: *image
          args:
            - --listen=unix:/run/hone/honed.sock
            - --listen=0.0.0.0:7453
            - --metrics=0.0.0.0:9453
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --tokens=/secrets/tokens/tokens
            - --compile-workers=8
            - --fleet=tls://nats-0.nats,tls://nats-1.nats,tls://nats-2.nats
            - --fleet-name=$(NODE_NAME)
            - --fleet-ca=/secrets/nats/ca.crt
            - --fleet-cert=/secrets/nats/tls.crt
            - --fleet-key=/secrets/nats/tls.key
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # A request for nvidia.com/gpu would take a GPU away from the node's workloads.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
          ports:
            - {name: grpc, containerPort: 7453}
            - {name: metrics, containerPort: 9453}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 8Gi}
          # The socket needs no token or certificate.
          startupProbe:
            exec: &ask
              command: [hone, "--server=unix:/run/hone/honed.sock", devices, --own]
            timeoutSeconds: 5
            failureThreshold: 30
          readinessProbe: {exec: *ask, timeoutSeconds: 5}
          livenessProbe: {exec: *ask, timeoutSeconds: 10, periodSeconds: 30}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: store, mountPath: /var/lib/hone}
            - {name: socket, mountPath: /run/hone}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
            - {name: nats, mountPath: /secrets/nats, readOnly: true}
      volumes:
        - {name: store, hostPath: {path: /var/lib/hone, type: DirectoryOrCreate}}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: tls, secret: {secretName: hone-tls, defaultMode: 0440}}
        - {name: tokens, secret: {secretName: hone-tokens, defaultMode: 0440}}
        - {name: nats, secret: {secretName: hone-nats, defaultMode: 0440}}
---
apiVersion: v1
kind: Service
metadata:
  name: honed
  labels: &labels {app.kubernetes.io/name: hone}
spec:
  selector: *labels
  # A pod must reach the daemon of its own GPUs.
  internalTrafficPolicy: Local
  ports:
    - {name: grpc, port: 7453, targetPort: grpc}
