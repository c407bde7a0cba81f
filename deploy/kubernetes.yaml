# A recorder on every node that has the label rdmarec=true. docs/jobs.md#kubernetes says how to install it.
apiVersion: v1
kind: Namespace
metadata:
  name: rdmarec
  labels:
    # For hostNetwork and its port alone. In all else the pod meets the restricted standard.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmarec
  namespace: rdmarec
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rdmarec}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rdmarec}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9877"}
    spec:
      nodeSelector: {rdmarec: "true"}
      # GPU nodes are often tainted, and a node that is being drained is worth recording.
      tolerations: [{operator: Exists}]
      # Netlink, ethtool and /sys show a NIC's counters only in its network namespace.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time for the last upload.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: capture
          emptyDir: {sizeLimit: 3Gi}
      containers:
        - name: record
          image: registry.example.com/rdmarec:VERSION
          args: [record, --host, $(NODE), --rate, 100Hz, --keep, 2GiB, -o, /capture]
          env:
            - &node {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts: [{name: capture, mountPath: /capture}]
          # No CPU limit: a throttled recorder misses its deadlines.
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 512Mi}}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        # It follows the capture, so that the NICs are read only once.
        - name: metrics
          image: registry.example.com/rdmarec:VERSION
          args: [metrics, /capture, --listen, "[$(NODE_IP)]:9877"]
          env:
            - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          ports: [{name: metrics, containerPort: 9877}]
          volumeMounts: [{name: capture, mountPath: /capture, readOnly: true}]
          resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}
          securityContext: *confined
      initContainers:
        # As a sidecar it is stopped after the recorder, and so uploads the last file too.
        - name: upload
          restartPolicy: Always
          image: docker.io/rclone/rclone:1.73.3
          command:
            - sh
            - -c
            - |
              # A finished file never changes, and marks only grow, so sizes tell what is new.
              upload() {
                rclone copy /capture ":s3:${BUCKET_URL#s3://}/$NODE" --config "" \
                  --filter '- .*' --filter '+ *.parquet' --filter '+ _marks-*.jsonl' --filter '- *' \
                  --size-only --check-first --order-by name --transfers 1 \
                  --s3-env-auth --s3-no-check-bucket --s3-provider "${S3_PROVIDER:-Other}" \
                  --s3-endpoint "$AWS_ENDPOINT_URL" --s3-region "$AWS_REGION"
              }
              : "${BUCKET_URL:?the secret rdmarec-bucket needs BUCKET_URL=s3://BUCKET/PREFIX}"
              trap 'upload; exit $?' TERM
              while true; do
                upload
                sleep "${UPLOAD_SECONDS:-60}" &
                wait $!
              done
          env:
            - *node
            # On the host's network it could otherwise take the node's own cloud credentials.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
          envFrom: [{secretRef: {name: rdmarec-bucket}}]
          volumeMounts: [{name: capture, mountPath: /capture, readOnly: true}]
          resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 512Mi}}
          securityContext: *confined
