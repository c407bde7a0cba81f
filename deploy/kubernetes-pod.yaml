# A job whose NIC lies in its pod's own network namespace, as with SR-IOV, takes a recorder with it.
apiVersion: v1
kind: Pod
metadata:
  name: train
  annotations: {k8s.v1.cni.cncf.io/networks: YOUR-RDMA-NETWORK}
spec:
  restartPolicy: Never
  volumes:
    - name: capture
      persistentVolumeClaim: {claimName: captures}
  initContainers:
    # A sidecar starts before the job, and is stopped after it. A pod's containers share its network namespace.
    - name: record
      restartPolicy: Always
      image: registry.example.com/rdmarec:VERSION
      args: [record, --host, $(POD), --label, node=$(NODE), -o, /capture/train]
      env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      volumeMounts: [{name: capture, mountPath: /capture}]
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
  containers:
    - name: train
      image: registry.example.com/your-job
