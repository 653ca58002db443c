# The Kubernetes API server's audit events: audit.k8s.io/v1 and its betas.
name: kubernetes
marks: [auditID, requestURI, objectRef, sourceIPs]
lists: items
skip: {text: an empty EventList, when: {kind: EventList, items.**: ""}}

define:
  # The user names that a cluster keeps for its own parts.
  - &machine ["system:*", "eks:*"]
  - &is-person {.username: "*", not: {.username: *machine}}
  - &user {when: *is-person, id: .username, name: .username}
  - &caller {<<: *user, owns: [., sourceIPs, userAgent]}
  - &service {when: {.username: *machine}, type: service, id: .username}
  # A client can put anything in a URL, and so in the resource of a failed request.
  - &plain-resource {not: {any: [{objectRef.resource: "*@*"}, {objectRef.subresource: "*@*"}]}}

# The stages of a request share its id and time, and are an event each.
id: auditID
time: [requestReceivedTimestamp, timestamp, stageTimestamp, metadata.creationTimestamp]
action:
  - {text: "{objectRef.resource}.{objectRef.subresource}.{verb}", when: *plain-resource}
  - {text: "{objectRef.resource}.{verb}", when: *plain-resource}
  - verb
outcome:
  - {text: failure, when: {responseStatus.code: ["4??", "5??"]}}
  - {text: success, when: {responseStatus.code: ["1??", "2??", "3??"]}}

actor:
  - {<<: *caller, each: impersonatedUser}
  - {<<: *service, each: impersonatedUser}
  - {<<: *caller, each: user}
  - {<<: *service, each: user}

targets:
  # Without impersonation these two find the actor again, and add nobody.
  - {<<: *caller, each: user}
  - {<<: *service, each: user}
  - {type: resource, id: objectRef.resource}
  # The subjects of role bindings: alone, in a list, or in a JSON patch.
  - each: [requestObject.subjects.*, responseObject.subjects.*, responseObject.items.*.subjects.*,
           requestObject.*.value, requestObject.*.value.*]
    when: {.kind: User, not: {.name: *machine}}
    id: .name
    name: .name
    owns: .
  - each: [requestObject.spec, responseObject.spec]
    when: {objectRef.resource: "*subjectaccessreviews", not: {.user: *machine}}
    id: .user
    name: .user
    owns: [.uid, .groups, .extra]
  - <<: *user
    each: [responseObject.status.user, responseObject.status.userInfo]
    when: [*is-person, objectRef.resource: [tokenreviews, selfsubjectreviews]]
    owns: .
  - <<: *user
    each: [requestObject.spec, responseObject.spec, responseObject.items.*.spec]
    when: [*is-person, objectRef.resource: certificatesigningrequests]
    owns: [.uid, .groups, .extra]
  - {each: objectRef, when: {.resource: users, not: {.name: *machine}}, id: .name, name: .name}
placeholders: "~" # in OpenShift, whoever asks

safe:
  - [kind, apiVersion, level, auditID, stage, verb,
     requestReceivedTimestamp, stageTimestamp, timestamp, metadata.creationTimestamp,
     objectRef.resource, objectRef.subresource, objectRef.apiGroup, objectRef.apiVersion,
     responseStatus.code, responseStatus.status, responseStatus.reason,
     responseStatus.details.kind, responseStatus.details.group, annotations.authorization\.k8s\.io/decision,
     requestObject.kind, requestObject.apiVersion, responseObject.kind, responseObject.apiVersion]
  - {when: {user.username: *machine}, fields: [user.username, user.groups]}
  - {when: {impersonatedUser.username: *machine}, fields: [impersonatedUser.username, impersonatedUser.groups]}
  # Other namespaces, like objects, are often named after people.
  - {when: {objectRef.namespace: [default, kube-system, kube-public, kube-node-lease]}, fields: objectRef.namespace}
  # Discovery and health requests have no resource: their URL says what they are.
  - when:
      objectRef.resource: ""
      requestURI:
        matches: '^/(api(/v1)?|apis(/[a-z0-9.-]+(/v\w+)?)?|healthz|livez|readyz|metrics|version|openapi/v\d)(\?timeout=\d+m?s)?$'
    fields: requestURI
credentials:
  # "value" is a JSON patch's, and the annotations repeat the payload.
  - when: {any: [{objectRef.resource: secrets}, {requestObject.kind: Secret}, {responseObject.kind: [Secret, SecretList]}]}
    fields: [data, stringData, value, kubectl\.kubernetes\.io/last-applied-configuration, openshift\.io/token-secret\.value]
  - when: {any: [{objectRef.resource: tokenreviews}, {objectRef.subresource: token}]}
    fields: token
