# Microsoft 365's unified audit log: the Management Activity API's JSON, and the exports
# of Purview and PowerShell, whose other columns repeat what AuditData holds.
name: m365
marks: [AuditData, auditData, [CreationTime, Operation]]
columns: AuditData
lists: value
embedded: [AuditData, auditData]

define:
  - &machine
    ["app@sharepoint", "*|app@sharepoint", 'sharepoint\\system', 'nt authority\\*', 'nt service\\*', "serviceprincipal_*",
     s-1-5-18, system, certificate, "securitycompliance*", "microsoft *", dlpagent, threatintel]
  - &is-person {.: "*@*", not: {.|lower: *machine}}
  - &person
    email:
      - {field: ., replace: '^(.*\||urn:spo:guest#)', with: ""}
      - .
    aliases: &aliases
      # A guest's own address, and how the URL of someone's OneDrive names them.
      - {field: .|lower, replace: '^(?:.*\|)?(.+)_([^_]+)#ext#@.*', with: "${1}@${2}"}
      - {field: .|lower, when: {not: {.: ["*|*", "*#*"]}, .: "*@*"}, replace: '[.@]', with: _}

id: Id
time: CreationTime
utc: true
account: {field: OrganizationId, when: {OrganizationId: {matches: '^[0-9a-fA-F-]{36}$'}}}
action:
  - {field: "{Workload}.{Operation}", replace: '\.$', with: ""}
  - "{Workload}.{Operation}"
  - Operation
outcome:
  # For a sign-in, ResultStatus is that of the HTTP request.
  - text: failure
    when: {any: [{ResultStatus|lower: ["fail*", "false", "error*"]}, {Operation: "*Failed"}, {LogonError: "*", not: {LogonError: None}}]}
  - {text: partial, when: {ResultStatus|lower: "partial*"}}
  - {text: success, when: {ResultStatus|lower: ["succe*", "true", ""]}}

actor:
  - {when: {UserId|lower: *machine}, type: service, id: UserId}
  - <<: *person
    each: UserId
    aliases:
      - *aliases
      # This key is a number of the user's, shaped like an address.
      - {field: UserKey, replace: '^(?:.*\|)?([0-9a-fA-F]{16,}@.+)$', with: "${1}"}
    owns: [UserKey, ClientIP, ClientIPAddress, ActorIpAddress, UserAgent, ClientInfoString, Actor, DeviceProperties,
           DeviceDisplayName, SessionId, LogonUserSid, LogonUserDisplayName, AppAccessContext, GeoLocation]

targets:
  - {<<: *person, each: "Target[Type=5].ID", when: *is-person, owns: Target}
  - {<<: *person, each: MailboxOwnerUPN, when: *is-person, owns: [MailboxGuid, MailboxOwnerSid, MailboxOwnerMasterAccountSid]}
  - {<<: *person, each: ObjectId, when: [*is-person, {Workload: AzureActiveDirectory, not: {.: ["*/*", "* *", "*;*"]}}]}
  - {<<: *person, each: [TargetUserOrGroupName, TargetUserId, SendAsUserSmtp, SendOnBehalfOfUserSmtp], when: *is-person}
  - {<<: *person, each: "Parameters[Name=Identity,User,Member,Trustee,Mailbox].Value", when: *is-person}
  - {each: Members.*, email: .UPN, name: .DisplayName, owns: .}
  - {each: [SiteUrl, ObjectId], in: .|lower, find: '-my\.sharepoint\.[a-z]+/personal/([^/]+)', login: .}
  - {type: resource, id: [ItemType, Workload]}
placeholders: [Not Available, anonymous, N/A, NA, 00000000-0000-0000-0000-000000000000]

safe:
  [Id, CreationTime, Operation, OrganizationId, RecordType, ResultStatus, UserType, Workload, Version, Scope,
   AzureActiveDirectoryEventType, LoginStatus, LogonError, ErrorNumber, LogonType, InternalLogonType, ExternalAccess,
   ItemType, EventSource, SourceFileExtension, TargetUserOrGroupType, CommunicationType, ApplicationId,
   Actor.*.Type, Target.*.Type, Members.*.Role, ModifiedProperties.*.Name, ExtendedProperties.*.Name, Parameters.*.Name,
   "ModifiedProperties[Name=Role.DisplayName,Role.WellKnownObjectName].NewValue",
   "ModifiedProperties[Name=Role.DisplayName,Role.WellKnownObjectName].OldValue"]
credentials: "Parameters[Name=*Password,*Secret].Value"
