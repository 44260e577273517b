apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  version: {{ quote .Chart.Version }}
  cluster: {{ quote .Values.cluster }}
  values: {{ toJson .Values | quote }}
