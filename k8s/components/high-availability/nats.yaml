apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kubebus-nats
  namespace: kubebus-system
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: nats
          env:
            - name: ROUTE_PASSWORD
              valueFrom:
                secretKeyRef: {name: kubebus-nats, key: route-password}
            - {name: QUOTED_ROUTE_PASSWORD, value: "'$(ROUTE_PASSWORD)'"}
            - {name: ROUTE_0, value: "'nats://route:$(ROUTE_PASSWORD)@kubebus-nats-0.kubebus-nats-peers:6222'"}
            - {name: ROUTE_1, value: "'nats://route:$(ROUTE_PASSWORD)@kubebus-nats-1.kubebus-nats-peers:6222'"}
            - {name: ROUTE_2, value: "'nats://route:$(ROUTE_PASSWORD)@kubebus-nats-2.kubebus-nats-peers:6222'"}
