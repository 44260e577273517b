apiVersion: v1
kind: ConfigMap
metadata:
  name: tenant
data:
  id: {{ .Values.instanceId | quote }}
{{- if .Values.centralIngressEnabled }}
{{- range $name, $host := dict "reencrypt" .Values.centralUIHost "passthrough" .Values.centralDataHost }}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: managed-central-{{ $name }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
spec:
  host: {{ $host | quote }}
  to:
    kind: Service
    name: central
  port:
    targetPort: https
  tls:
    termination: passthrough
    insecureEdgeTerminationPolicy: Redirect
{{- end }}
{{- end }}
