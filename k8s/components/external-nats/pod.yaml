apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  template:
    spec:
      containers:
        - name: kubebus
          env:
            - {name: KUBEBUS_NATS_PASSWORD, $patch: delete}
          volumeMounts:
            - {name: nats, mountPath: /etc/kubebus/nats, readOnly: true}
      volumes:
        - name: nats
          secret: {secretName: kubebus-external-nats}
