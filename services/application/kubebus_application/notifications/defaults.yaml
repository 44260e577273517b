# What argocd-notifications-cm is taken to hold, for each of these keys that it lacks.
trigger.on-sync-running: |
  - when: app.status.operationState.phase == 'Running'
    oncePer: "[app.status.operationState.startedAt, app.status.operationState.syncResult?.revision]"
    send: [kubebus-sync]
trigger.on-sync-succeeded: |
  - when: app.status.operationState.phase == 'Succeeded' and app.status.operationState.operation?.sync?.dryRun != true
    oncePer: "[app.status.operationState.startedAt, app.status.operationState.syncResult?.revision]"
    send: [kubebus-sync]
trigger.on-sync-failed: |
  - when: app.status.operationState.phase in ['Failed', 'Error']
    oncePer: "[app.status.operationState.startedAt, app.status.operationState.syncResult?.revision]"
    send: [kubebus-sync]
trigger.on-deployed: |
  - when: >-
      app.status.operationState.phase == 'Succeeded'
      and app.status.sync.status == 'Synced' and app.status.health.status == 'Healthy'
    oncePer: app.status.operationState.syncResult.revisions ?? app.status.operationState.syncResult.revision
    send: [kubebus-state]
trigger.on-health-degraded: |
  - when: app.status.health.status == 'Degraded'
    send: [kubebus-state]
trigger.on-sync-status-unknown: |
  - when: app.status.sync.status == 'Unknown'
    send: [kubebus-state]
trigger.on-promotion-succeeded: |
  - when: promotion.status.phase == 'Succeeded'
    send: [kubebus-promotion]
trigger.on-promotion-failed: |
  - when: promotion.status.phase == 'Failed'
    send: [kubebus-promotion]
trigger.on-promotion-awaiting-approval: |
  - when: promotion.status.phase == 'AwaitingApproval'
    oncePer: promotion.status.gate ?? 0
    send: [kubebus-promotion]
template.kubebus-sync: |
  message: |-
    Sync of {{ .app.metadata.name }}: {{ .app.status.operationState.phase }}
    {{- with .app.status.operationState.syncResult }}{{ with .revision }} at {{ . }}{{ end }}{{ end }}
    {{- with .app.status.operationState.message }}
    {{ . }}{{ end }}
template.kubebus-state: |
  message: |-
    {{ .app.metadata.name }} is {{ .app.status.health.status }} and {{ .app.status.sync.status }}
    {{- range .app.status.conditions }}
    {{ .type }}: {{ .message }}{{ end }}
template.kubebus-promotion: |
  message: |-
    Promotion {{ .promotion.metadata.name }} to {{ .promotion.spec.stage }}: {{ .promotion.status.phase }}
    {{- range $application, $tag := .promotion.spec.tags }}
    {{ $application }}={{ $tag }}{{ end }}
    {{- with .promotion.status.message }}
    {{ . }}{{ end }}
