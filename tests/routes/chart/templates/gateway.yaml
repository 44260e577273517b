{{- if and .Values.centralIngressEnabled .Values.gateway }}
{{- $prefix := ternary "managed-central" "chart" (eq .Values.form "same-names") }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $prefix }}-reencrypt
  labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}
spec:
  parentRefs: [{namespace: infra, name: {{ .Values.gateway }}}]
  hostnames: [{{ .Values.centralUIHost | quote }}]
  rules: [{backendRefs: [{name: central, port: 443}]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: TLSRoute
metadata:
  name: {{ $prefix }}-passthrough
  labels: {app.kubernetes.io/managed-by: {{ .Release.Service }}}
spec:
  parentRefs: [{namespace: infra, name: {{ .Values.gateway }}}]
  hostnames: [{{ .Values.centralDataHost | quote }}]
  rules: [{backendRefs: [{name: central, port: 443}]}]
{{- if eq .Values.form "other-names" }}
---
# The other form brings no policy, and relies on the worker's.
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  name: chart
spec:
  targetRefs: [{group: "", kind: Service, name: central}]
  validation:
    hostname: central.{{ .Release.Namespace }}.svc
    caCertificateRefs: [{group: "", kind: ConfigMap, name: kubebus-backend-ca}]
{{- end }}
{{- end }}
