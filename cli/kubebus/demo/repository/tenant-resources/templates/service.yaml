apiVersion: v1
kind: Service
metadata:
  name: central
  annotations:
    example.com/cost-centre: {{ .Values.costCentre | quote }}
spec:
  selector: {app: central}
  ports: [{name: https, port: 443, targetPort: 8443}]
