{{- if .Values.broken }}{{ fail "held up" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: tenant
data:
  id: {{ .Values.instanceId | quote }}
