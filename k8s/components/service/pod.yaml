apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  template:
    spec:
      # The variables that Kubernetes makes for our Services would begin with KUBEBUS_ too.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kubebus}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: kubebus
          image: kubebus:0.2.0
          envFrom:
            - configMapRef: {name: kubebus-settings}
          env:
            - name: KUBEBUS_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: KUBEBUS_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: kubebus-nats, key: password}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
