# AWS CloudTrail's log files, and the answers of its lookup API.
name: cloudtrail
marks: [eventVersion, userIdentity, eventSource, awsRegion, CloudTrailEvent]
lists: [Records, Events]
embedded: CloudTrailEvent
skip: {text: a CloudTrail digest, when: {digestStartTime: "*", digestEndTime: "*"}}

define:
  - &account-number {matches: '^\d{12}$'}
  # The session names that instances, SDKs and services choose.
  - &made-up
    matches: '^(i-[0-9a-f]{8,17}|\d{10,}|[0-9a-f]{32}|(botocore-session|aws-[a-z]+-sdk|aws-sdk-[a-z-]+)-\d+|AWSCodeBuild-[0-9a-f-]+|GitHubActions|([A-Z][a-z0-9]+){3,}Session)$'
  # A session that shows no sign of being a machine's is a person's: the other mistake
  # would leave a name that no erasure reaches.
  - &machine-session
    any:
      - userIdentity.arn: "*:assumed-role/AWSServiceRoleFor*"
      - userIdentity.sessionContext.ec2RoleDelivery: "*"
      - userIdentity.inScopeOf.issuerType: "*"
      - userAgent: "*exec-env/AWS_Lambda*"
      - userIdentity.arn|after /: *made-up
  - &machine-role [{userIdentity.type: AssumedRole}, *machine-session]
  - &not-by-service {not: {userIdentity.type: AWSService}}
  - &iam-call {eventSource: iam.amazonaws.com}
  - &callers-own [userIdentity, sourceIPAddress, userAgent, additionalEventData.MFAIdentifier]
  # Where policies and messages name other people.
  - &may-hold-arns
    [requestParameters.**, responseElements.**, resources.**, additionalEventData.**,
     serviceEventDetails.**, insightDetails.**, errorMessage]

id: eventID
time: eventTime
utc: true
# The caller's account comes first, because that is where their name is unique.
account:
  - {field: userIdentity.accountId, when: {userIdentity.accountId: *account-number}}
  - {field: recipientAccountId, when: {recipientAccountId: *account-number}}
action: ["cloudtrail.{insightDetails.insightType}", "{eventSource|before .}.{eventName}"]
outcome:
  - {text: failure, when: {any: [{errorCode: "*"}, {errorMessage: "*"}, {responseElements.ConsoleLogin: Failure}]}}
  - {text: success, when: {insightDetails.insightType: ""}}

actor:
  # Root's principalId is the account number, which is nobody's alias.
  - when: {userIdentity.type: Root}
    id: [userIdentity.arn, "arn:aws:iam::{userIdentity.accountId}:root"]
    owns: *callers-own
  - {when: *machine-role, type: role, id: userIdentity.sessionContext.sessionIssuer.arn}
  # A session's principalId changes with the role, so it is not the person's id.
  - when: {userIdentity.type: [AssumedRole, FederatedUser]}
    id: userIdentity.onBehalfOf.userId
    login: ["userIdentity.arn|after /", "userIdentity.principalId|after :"]
    owns: *callers-own
  - when: {userIdentity.type: WebIdentityUser, userIdentity.userName: ["system:*", "repo:*"]}
    type: workload
  # A caller from another account is known only by a principalId.
  - when: {userIdentity.type: AWSAccount, userIdentity.principalId: "*:*", not: {"userIdentity.principalId|after :": *made-up}}
    login: "userIdentity.principalId|after :"
    owns: *callers-own
  - when: {userIdentity.type: AWSAccount, not: {userIdentity.principalId: AIDA*}}
    type: account
    id: userIdentity.accountId
  - {when: {userIdentity.type: Role}, type: role}
  - when: {userIdentity.type: [AWSService, ""], userIdentity.invokedBy: "*"}
    type: service
    id: userIdentity.invokedBy
  # IAM, SAML, web identity, Identity Center and directory users.
  - when: [*not-by-service, any: [{userIdentity.type: "*"}, {userIdentity.principalId: "*"}, {userIdentity.userName: "*"}]]
    id:
      - userIdentity.onBehalfOf.userId
      - {field: userIdentity.principalId, when: {not: {userIdentity.principalId: *account-number}}}
    login: [userIdentity.userName, "userIdentity.arn|after /", additionalEventData.UserName]
    owns: *callers-own

targets:
  # Whoever stands behind a session.
  - {each: userIdentity.sessionContext.sessionIssuer, when: {.type: IAMUser}, id: .principalId, login: .userName, owns: .}
  - {each: userIdentity.sessionContext.sourceIdentity, login: ., owns: [sourceIPAddress, userAgent]}
  - {each: responseElements.*, when: *iam-call, id: .userId, login: .userName, owns: .}
  - {each: [requestParameters.userName, requestParameters.newUserName], when: *iam-call, login: .}
  - each: [requestParameters.roleSessionName, requestParameters.sourceIdentity]
    when: [*not-by-service, not: {.: *made-up}]
    login: .
  - {each: requestParameters.name, when: {eventName: GetFederationToken}, login: .}
  # The end keeps a policy's "user/team/*" from naming anyone.
  - each: *may-hold-arns
    find: ':iam::\d+:user/(?:[\w+=,.@-]+/)*([\w+=,.@-]+\b)(?:[^\w+=,.@/*-]|[.,]?(?:\s|$))'
    login: .
  - each: *may-hold-arns
    find: ':assumed-role/[\w+=,.@-]+/([\w+=,.@-]+\b)'
    when: [*not-by-service, not: {.: *made-up}, not: *machine-session]
    login: .
  - {each: resources.*.type, type: resource, id: .}
placeholders: [HIDDEN_DUE_TO_SECURITY_REASONS, AWS ROOT USER, ANONYMOUS_PRINCIPAL, anonymous]

safe:
  - [eventVersion, eventTime, eventSource, eventName, eventID, eventType, eventCategory, awsRegion, errorCode,
     requestID, sharedEventID, readOnly, managementEvent, apiVersion, recipientAccountId, sessionCredentialFromConsole,
     resources.*.type, resources.*.accountId, tlsDetails.tlsVersion, tlsDetails.cipherSuite,
     addendum.reason, addendum.originalEventID, userIdentity.type, userIdentity.accountId, userIdentity.invokedBy,
     userIdentity.sessionContext.attributes.mfaAuthenticated, userIdentity.sessionContext.sessionIssuer.type,
     responseElements.ConsoleLogin, responseElements.CheckMfa, additionalEventData.MFAUsed,
     insightDetails.state, insightDetails.eventSource, insightDetails.eventName, insightDetails.insightType,
     insightDetails.errorCode, insightDetails.insightContext.statistics.**]
  - {when: *machine-role, fields: userIdentity.sessionContext.sessionIssuer.arn}
  # A service that calls for someone puts its own name in place of an address.
  - when: {sourceIPAddress: ["*.amazonaws.com", AWS Internal], not: {sourceIPAddress: ec2-*}}
    fields: sourceIPAddress
credentials:
  [x-amz-security-token, x-amz-signature, keyMaterial, privateKeyBase64, preSharedKey, plaintext, secretString,
   secretBinary, masterUserPassword, servicePassword, passwordData, sAMLAssertion, webIdentityToken, tokenCode,
   tokenValue, base32StringSeed, qRCodePNG]
