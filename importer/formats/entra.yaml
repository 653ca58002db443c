# Microsoft Entra's audit and sign-in logs: from Graph, the admin center's JSON, and
# Azure Monitor, which puts the same record under "properties".
name: entra
marks: [activityDisplayName, [createdDateTime, userPrincipalName], [createdDateTime, appId, status]]
lists: [value, records]
base: properties

define:
  # A guest's own address.
  - &guest {field: .userPrincipalName|lower, replace: '^(.+)_([^_]+)#ext#@.*', with: "${1}@${2}"}
  - &person {id: .id, email: .userPrincipalName, name: .displayName, aliases: *guest, owns: .}

id: id
time: [activityDateTime, createdDateTime]
utc: true
action:
  - activityDisplayName
  - {text: Sign-in, when: {createdDateTime: "*"}}
outcome:
  - {text: success, when: {any: [{result|lower: [success, "0"]}, {status.errorCode: "0"}]}}
  - {text: failure, when: {any: [{result: "*"}, {status.errorCode: "*"}]}}

actor:
  - {<<: *person, each: initiatedBy.user, when: {.*: "*"}}
  - {each: initiatedBy.app, when: {.*: "*"}, type: service, id: [.displayName, .appId, .servicePrincipalId]}
  - each: .
    when: {any: [{userId: "*"}, {userPrincipalName: "*"}]}
    id: userId
    email: userPrincipalName
    name: userDisplayName
    aliases: *guest
    owns: [ipAddress, location, deviceDetail, userAgent, alternateSignInName, signInIdentifier, mfaDetail, authenticationDetails]
  - {when: {servicePrincipalId: "*"}, type: service, id: [servicePrincipalName, servicePrincipalId]}

targets:
  - <<: *person
    each: targetResources[type=User]
  - {each: targetResources.*, when: {not: {.type: User}}, type: resource, id: .type}
  - {type: application, id: appDisplayName}
placeholders: 00000000-0000-0000-0000-000000000000

safe:
  [id, category, correlationId, result, activityDisplayName, activityDateTime, loggedByService, operationType,
   targetResources.*.type, targetResources.*.modifiedProperties.*.displayName, additionalDetails.*.key,
   initiatedBy.app.appId, initiatedBy.app.displayName, createdDateTime, appId, appDisplayName, resourceDisplayName,
   clientAppUsed, isInteractive, conditionalAccessStatus, authenticationRequirement, status.errorCode,
   time, tenantId, operationName, resultType,
   "targetResources.*.modifiedProperties[displayName=Role.DisplayName].newValue",
   "targetResources.*.modifiedProperties[displayName=Role.DisplayName].oldValue"]
