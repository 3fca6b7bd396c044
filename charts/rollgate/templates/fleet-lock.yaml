{{- if .Values.fleetLock.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rollgate.name" . | trunc 52 | trimSuffix "-" }}-fleet-lock
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollgate.labels" . | nindent 4 }}
spec:
  type: {{ .Values.fleetLock.serviceType }}
  # Otherwise a client would seem to come from some Node.
  externalTrafficPolicy: Local
  selector:
    {{- include "rollgate.selector" . | nindent 4 }}
  ports:
    - {name: fleet-lock, port: 8081}
{{- end }}
