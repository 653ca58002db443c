# Okta's System Log: the API's JSON, and the console's CSV.
name: okta
marks: [[eventType, published], [eventType, uuid, actor]]
columns: [[uuid, eventType, actor]]

define:
  - &machine [SystemPrincipal, PublicClientApp, Client, AppInstance, "*_AGENT", "*Agent"]
  # The CSV numbers its targets.
  - &targets [target.*, target0, target1, target2, target3, target4]

id: uuid
time: [published, timestamp]
utc: true
action: eventType
outcome:
  - {text: success, when: {outcome.result: [SUCCESS, ALLOW]}}
  - {text: failure, when: {outcome.result: [FAILURE, DENY, RATE_LIMIT]}}
  - {field: outcome.result|lower, when: {not: {outcome.result: UNKNOWN}}}

actor:
  - {when: {actor.alternateId: system@okta.com}, type: service, id: actor.alternateId}
  - {when: {actor.type: *machine}, type: service, id: actor.id}
  # A blocked request's actor is its address, and is nobody's alias.
  - {when: {actor.type|lower: ip address}, type: network}
  - when: {actor.*: "*"}
    id: actor.id
    email: actor.alternateId
    name: actor.displayName
    owns: [actor, client, device, request, securityContext,
           authenticationContext.externalSessionId, authenticationContext.rootSessionId]

targets:
  - {each: *targets, when: {.type: User}, id: .id, email: .alternateId, name: .displayName, owns: .}
  # The id of an AppUser is that of one assignment to one app, and not the person's.
  - {each: *targets, when: {.type|lower: "?*user"}, email: .alternateId, name: .displayName, owns: .}
  - {each: *targets, when: {not: {.type|lower: "*user"}}, type: resource, id: .type}

safe:
  - [uuid, published, timestamp, eventType, legacyEventType, version, severity, displayMessage, outcome.result,
     actor.type, target.*.type, target0.type, target1.type, target2.type, target3.type, target4.type,
     transaction.type, transaction.id, authenticationContext.authenticationProvider,
     authenticationContext.credentialProvider, authenticationContext.credentialType, authenticationContext.authenticationStep,
     "target[type=AppInstance,Policy,PolicyEntity,Rule,PolicyRule,UserGroup].id", "target[type=AppInstance].displayName"]
  - {when: {outcome.reason: {matches: '^[A-Z_]+$'}}, fields: outcome.reason}
  - {when: {actor.type: SystemPrincipal}, fields: [actor.id, actor.displayName]}
credentials:
  - [stateToken, recoveryToken, activationToken]
  # requestUri keeps the path.
  - when: {debugContext.debugData.url: {matches: '(?i)[?&](\w*token\w*|code|SAMLResponse)='}}
    fields: debugContext.debugData.url
