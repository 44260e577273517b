apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubebus-nats
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus-nats}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: kubebus-nats
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus-nats}
spec:
  selector: {app.kubernetes.io/name: kubebus-nats}
  ports:
    - {name: client, port: 4222, targetPort: client}
---
# Servers must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: kubebus-nats-peers
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus-nats}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: kubebus-nats}
  ports:
    - {name: routes, port: 6222, targetPort: routes}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kubebus-nats
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus-nats}
spec:
  serviceName: kubebus-nats-peers
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus-nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubebus-nats}
    spec:
      serviceAccountName: kubebus-nats
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubebus-nats}
      containers:
        - name: nats
          image: nats:2.15.1-alpine
          command: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - name: SERVER_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: kubebus-nats, key: password}
            # NATS parses a variable as configuration, where a leading digit would begin a number.
            - {name: QUOTED_PASSWORD, value: "'$(PASSWORD)'"}
          ports:
            - {name: client, containerPort: 4222}
            - {name: routes, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: kubebus-nats}
        # The cluster is the only store: whatever NATS loses is rebuilt, so it needs no persistent volume.
        - name: data
          emptyDir: {sizeLimit: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubebus-nats
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus-nats}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus-nats}
