apiVersion: v1
kind: ConfigMap
metadata: {name: shelf}
data:
  label: {{ .Values.label | quote }}
---
apiVersion: v1
kind: Secret
metadata: {name: shelf}
stringData:
  password: {{ .Values.password | quote }}
