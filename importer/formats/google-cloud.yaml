# Google Cloud Audit Logs, as entries of Cloud Logging.
name: google-cloud
marks: [protoPayload, [logName, insertId], [logName, resource]]
lists: entries
skip:
  text: entries of logs other than Cloud Audit Logs
  when:
    logName: "*"
    protoPayload.methodName: ""
    not: {logName: {matches: 'cloudaudit\.googleapis\.com(%2F|/)(activity|data_access|system_event|policy)$'}}

names:
  caller: [protoPayload.authenticationInfo.principalEmail]
  subject: [protoPayload.authenticationInfo.principalSubject]
define:
  - &machine ["*.gserviceaccount.com", "system:*", system@google.com]
  - &callers-own [protoPayload.authenticationInfo, protoPayload.requestMetadata]

id: insertId
time: [timestamp, receiveTimestamp]
utc: true
action: protoPayload.methodName
outcome:
  - {text: success, when: {protoPayload.status.code: ["", "0"]}}
  - {text: failure}

actor:
  - {when: {$caller: *machine}, type: service, id: $caller}
  - {when: {$caller: "*"}, email: $caller, owns: *callers-own}
  - {when: {$subject: "serviceAccount:*"}, type: service, id: "$subject|after :"}
  - {when: {$subject: "*/workloadIdentityPools/*"}, type: workload}
  - {when: {$subject: "user:*"}, email: "$subject|after :", owns: *callers-own}
  # Someone from another identity provider.
  - {when: {$subject: "*"}, id: $subject, email: $subject|after /subject/, owns: *callers-own}

targets:
  # Whoever acts as a service account.
  - each: protoPayload.authenticationInfo.serviceAccountDelegationInfo.*.firstPartyPrincipal.principalEmail
    when: {not: {.: *machine}}
    email: .
    owns: protoPayload.requestMetadata
  - each: [protoPayload.serviceData.policyDelta.bindingDeltas.*.member, protoPayload.metadata.*.bindingDeltas.*.member]
    when: {.: "user:*"}
    email: ".|after :"
  - each: protoPayload.**
    find: 'principal://iam\.googleapis\.com/locations/global/workforcePools/[\w-]+/subject/([^\s"]+)'
    email: .
  - each: protoPayload.request.subjects.*
    when: {.kind: User, not: {.name: *machine}}
    email: .name
  # A service account's name is shaped like an address, and would be taken for a person's.
  - each: [protoPayload.**, resource.labels.*, labels.*]
    in: {field: ., when: {.: "*.gserviceaccount.com*"}}
    find: '([\w.+-]+@[\w.-]+\.gserviceaccount\.com)'
    type: service
    id: .
  - {type: resource, id: resource.type}

safe:
  - [insertId, logName, timestamp, receiveTimestamp, severity, resource.type, resource.labels.project_id,
     resource.labels.location, resource.labels.zone, resource.labels.region, resource.labels.service, resource.labels.method,
     operation.producer, operation.first, operation.last, protoPayload.@type, protoPayload.serviceName,
     protoPayload.methodName, protoPayload.status.code, protoPayload.numResponseItems,
     protoPayload.authorizationInfo.*.permission, protoPayload.authorizationInfo.*.permissionType,
     protoPayload.authorizationInfo.*.granted, protoPayload.resourceLocation.**, protoPayload.request.@type,
     protoPayload.response.@type, protoPayload.serviceData.@type, protoPayload.metadata.@type,
     protoPayload.serviceData.policyDelta.bindingDeltas.*.action, protoPayload.serviceData.policyDelta.bindingDeltas.*.role]
credentials:
  - [private_key_data, root_password, subject_token, signed_jwt, signed_blob, key_string, plaintext, shared_secret,
     protoPayload.request.payload.data, protoPayload.response.payload.data]
  - when: {protoPayload.methodName: io.k8s.*.secrets.*}
    fields: [data, stringData, kubectl\.kubernetes\.io/last-applied-configuration]
