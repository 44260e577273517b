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
          # A new cluster elects no leader until all three servers have joined, but on the way from one server to three
          # the first is replaced only once the others are ready. So a server without a leader is ready after 20 s.
          readinessProbe:
            httpGet: null
            timeoutSeconds: 5
            exec:
              command:
                - sh
                - -c
                - |
                  wget -qO /dev/null http://127.0.0.1:8222/healthz && exit
                  state=`wget -qO- http://127.0.0.1:8222/jsz` || exit
                  case $state in *'"leader":'*) exit 1 ;; esac
                  now=`date +%s` started=`stat -c %Y /proc/1`
                  [ "$now" -gt `expr "$started" + 20` ]
