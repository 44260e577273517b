# Written by `make generate`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubebus-promotions
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - kubebus.dev
      apiVersions:
      - "*"
      resources:
      - promotions
      operations:
      - CREATE
      - UPDATE
  variables:
  - name: user
    expression: request.userInfo.username
  - name: isNew
    expression: request.operation == 'CREATE'
  - name: stage
    expression: 'object.spec.?stageObject.orValue('''') != '''' ? object.spec.stageObject : object.spec.pipeline + ''-'' + object.spec.stage'
  - name: mayPromote
    expression: authorizer.group('v2.edp.epam.com').resource('stages').namespace(request.namespace).name(variables.stage) .check('promote').allowed()
  - name: isWorker
    expression: authorizer.group('kubebus.dev').resource('promotions').subresource('status').namespace(request.namespace) .check('patch').allowed()
  - name: now
    expression: object.metadata.?annotations.orValue({})
  - name: before
    expression: 'variables.isNew ? {} : oldObject.metadata.?annotations.orValue({})'
  - name: isRestored
    expression: variables.isNew && 'kubebus.dev/record' in variables.now && variables.isWorker
  - name: isRequest
    expression: variables.isNew && !variables.isRestored && object.spec.?trigger.orValue('Request') == 'Request'
  - name: signatures
    expression: |-
      variables.isRestored ? [] : variables.now.filter(name,
        name.matches('^kubebus[.]dev/(approved-by-.*|rejected-by|resumed-by)$') && !(name in variables.before))
  validations:
  - expression: '!(variables.isRequest || size(variables.signatures) > 0) || variables.mayPromote'
    messageExpression: variables.user + ' may not promote Stage ' + variables.stage + '; that needs the verb promote on stages.v2.edp.epam.com'
    reason: Forbidden
  - expression: '!variables.isRequest || object.spec.?requestedBy.orValue('''') == variables.user'
    messageExpression: '''spec.requestedBy must be your own name, '' + variables.user'
    reason: Forbidden
  - expression: '!variables.isNew || variables.isRequest || variables.isWorker'
    message: spec.trigger must be Request
    reason: Forbidden
  - expression: variables.signatures.all(name, variables.now[name] == variables.user)
    messageExpression: '''an approval, a rejection or a resume must be in your own name, '' + variables.user'
    reason: Forbidden
  - expression: |-
      variables.signatures.all(name, name == 'kubebus.dev/resumed-by' || (
        !variables.isNew && oldObject.?status.?phase.orValue('') == 'AwaitingApproval' &&
        name in ['kubebus.dev/rejected-by', 'kubebus.dev/approved-by-' + string(oldObject.status.?gate.orValue(0))]))
    message: only the gate at which a Promotion is AwaitingApproval can be approved or rejected
  - expression: |-
      variables.before.all(name, !name.matches('^kubebus[.]dev/(approved-by-.*|rejected-by|resumed-by|record)$') ||
        (name in variables.now && variables.now[name] == variables.before[name]))
    message: who approved, rejected or resumed is on the record, and cannot be changed
  - expression: '!(''kubebus.dev/record'' in variables.now) || ''kubebus.dev/record'' in variables.before || variables.isWorker'
    message: only the worker writes the annotation kubebus.dev/record
    reason: Forbidden
  - expression: |-
      variables.isNew || ['kubebus.dev/pipeline', 'kubebus.dev/stage'].all(name,
        object.metadata.?labels[?name] == oldObject.metadata.?labels[?name]) || variables.isWorker
    message: the labels kubebus.dev/pipeline and kubebus.dev/stage keep a Promotion in its Stage's history
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubebus-promotions
spec:
  policyName: kubebus-promotions
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubebus-edit-protection
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: app.edp.epam.com/edit-protection
        operator: Exists
    resourceRules:
    - apiGroups:
      - v2.edp.epam.com
      apiVersions:
      - "*"
      resources:
      - cdpipelines
      - stages
      operations:
      - UPDATE
      - DELETE
  variables:
  - name: labels
    expression: '(request.operation == ''DELETE'' ? oldObject : object).metadata.?labels.orValue({})'
  - name: protected
    expression: string(variables.labels[?'app.edp.epam.com/edit-protection'].orValue('')).split('-')
  validations:
  - expression: request.operation != 'DELETE' || !('delete' in variables.protected)
    message: the label app.edp.epam.com/edit-protection protects it from deletion; remove the label first
    reason: Forbidden
  - expression: request.operation != 'UPDATE' || !('update' in variables.protected) || object.?spec == oldObject.?spec
    message: the label app.edp.epam.com/edit-protection protects its spec from changes; remove the label first
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubebus-edit-protection
spec:
  policyName: kubebus-edit-protection
  validationActions:
  - Deny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-pipeline-user
rules:
- apiGroups:
  - kubebus.dev
  resources:
  - promotions
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - v2.edp.epam.com
  resources:
  - cdpipelines
  - stages
  - codebases
  - codebaseimagestreams
  verbs:
  - get
  - list
- apiGroups:
  - argoproj.io
  resources:
  - applicationsets
  - applications
  verbs:
  - get
  - list
