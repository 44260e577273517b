{{- if and .Values.centralIngressEnabled (not .Values.gateway) }}
{{- range $name, $host := dict "reencrypt" .Values.centralUIHost "passthrough" .Values.centralDataHost }}
---
{{- if eq $.Values.form "same-names" }}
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
{{- else }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    route.openshift.io/termination: {{ $name }}
    route.openshift.io/destination-ca-certificate-secret: managed-central-ca
spec:
  tls: [{hosts: [{{ $host | quote }}], secretName: managed-central-reencrypt}]
  rules:
    - host: {{ $host | quote }}
      http:
        paths: [{pathType: ImplementationSpecific, backend: {service: {name: central, port: {name: https}}}}]
{{- end }}
{{- end }}
{{- end }}
