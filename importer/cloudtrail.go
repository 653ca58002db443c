package importer

import "regexp"

const (
	identityType  = "{userIdentity.type}"
	roleSession   = "{userIdentity.arn|after /}"
	accountNumber = `^\d{12}$`
	// awsName is what IAM allows in the name of a user or a session.
	awsName = `[\w+=,.@-]+`
	// madeUpSession fits the session names that instances, SDKs and services choose.
	madeUpSession = `^(i-[0-9a-f]{8,17}|\d{10,}|[0-9a-f]{32}|(botocore-session|aws-[a-z]+-sdk|aws-sdk-[a-z-]+)-\d+|` +
		`AWSCodeBuild-[0-9a-f-]+|GitHubActions|([A-Z][a-z0-9]+){3,}Session)$`
)

var (
	// A session that shows no sign of being a machine's is a person's: the other
	// mistake would leave a name that no erasure reaches.
	machineSession = anyOf(
		is("{userIdentity.arn}", "*:assumed-role/AWSServiceRoleFor*"),
		has("{userIdentity.sessionContext.ec2RoleDelivery}"),
		has("{userIdentity.inScopeOf.issuerType}"),
		is("{userAgent}", "*exec-env/AWS_Lambda*"),
		matches(roleSession, madeUpSession),
	)
	isMachineRole = tests{is(identityType, "AssumedRole"), machineSession}
	notByService  = not(is(identityType, "AWSService"))
	isIAMCall     = is("{eventSource}", "iam.amazonaws.com")

	// The end of userARN keeps a policy's "user/team/*" from naming anyone.
	userARN    = regexp.MustCompile(`:iam::\d+:user/(?:` + awsName + `/)*(` + awsName + `\b)(?:[^\w+=,.@/*-]|[.,]?(?:\s|$))`)
	sessionARN = regexp.MustCompile(`:assumed-role/` + awsName + `/(` + awsName + `\b)`)

	callersOwn = paths("userIdentity", "sourceIPAddress", "userAgent", "additionalEventData.MFAIdentifier")
	// mayHoldARNs are the fields in which policies and messages name other people.
	mayHoldARNs = paths("requestParameters.**", "responseElements.**", "resources.**", "additionalEventData.**",
		"serviceEventDetails.**", "insightDetails.**", "errorMessage")
)

// cloudTrail reads AWS CloudTrail's log files and the answers of its lookup API.
var cloudTrail = &format{
	name:     "cloudtrail",
	marks:    []string{"eventVersion", "userIdentity", "eventSource", "awsRegion", "CloudTrailEvent"},
	wrappers: []string{"Records", "Events"},
	embedded: at("CloudTrailEvent"),
	noEvents: choice{use("a CloudTrail digest", has("{digestStartTime}"), has("{digestEndTime}"))},

	id:   first("{eventID}"),
	time: first("{eventTime}"),
	// The caller's account comes first, because that is where their name is unique.
	source: choice{
		use("cloudtrail:{userIdentity.accountId}", matches("{userIdentity.accountId}", accountNumber)),
		use("cloudtrail:{recipientAccountId}", matches("{recipientAccountId}", accountNumber)),
		use("cloudtrail"),
	},
	action: first("cloudtrail.{insightDetails.insightType}", "{eventSource|before .}.{eventName}"),
	outcome: choice{
		use("failure", anyOf(has("{errorCode}"), has("{errorMessage}"), is("{responseElements.ConsoleLogin}", "Failure"))),
		use("success", not(has("{insightDetails.insightType}"))),
	},

	actor: []party{
		// Root's principalId is the account number, which is nobody's alias.
		{
			when: tests{is(identityType, "Root")},
			kind: person, id: first("{userIdentity.arn}", "arn:aws:iam::{userIdentity.accountId}:root"), owns: callersOwn,
		},
		{when: isMachineRole, kind: "role", id: first("{userIdentity.sessionContext.sessionIssuer.arn}")},
		// A session's principalId changes with the role, so it is not the person's id.
		{
			when: tests{is(identityType, "AssumedRole", "FederatedUser")},
			kind: person, id: first("{userIdentity.onBehalfOf.userId}"),
			login: first(roleSession, "{userIdentity.principalId|after :}"), owns: callersOwn,
		},
		{
			when: tests{is(identityType, "WebIdentityUser"), is("{userIdentity.userName}", "system:*", "repo:*")},
			kind: "workload",
		},
		// A caller from another account is known only by a principalId.
		{
			when: tests{
				is(identityType, "AWSAccount"), is("{userIdentity.principalId}", "*:*"),
				not(matches("{userIdentity.principalId|after :}", madeUpSession)),
			},
			kind: person, login: first("{userIdentity.principalId|after :}"), owns: callersOwn,
		},
		{
			when: tests{is(identityType, "AWSAccount"), not(is("{userIdentity.principalId}", "AIDA*"))},
			kind: "account", id: first("{userIdentity.accountId}"),
		},
		{when: tests{is(identityType, "Role")}, kind: "role"},
		{
			when: tests{has("{userIdentity.invokedBy}"), anyOf(is(identityType, "AWSService"), not(has(identityType)))},
			kind: "service", id: first("{userIdentity.invokedBy}"),
		},
		// IAM, SAML, web identity, Identity Center and directory users.
		{
			when: tests{notByService, anyOf(has(identityType), has("{userIdentity.principalId}"), has("{userIdentity.userName}"))},
			kind: person,
			id: choice{
				use("{userIdentity.onBehalfOf.userId}"),
				use("{userIdentity.principalId}", not(matches("{userIdentity.principalId}", accountNumber))),
			},
			login: first("{userIdentity.userName}", "{userIdentity.arn|after /}", "{additionalEventData.UserName}"),
			owns:  callersOwn,
		},
	},
	targets: []party{
		// Whoever stands behind a session.
		{
			each: paths("userIdentity.sessionContext.sessionIssuer"), when: tests{is("{.type}", "IAMUser")},
			kind: person, id: first("{.principalId}"), login: first("{.userName}"), owns: paths("."),
		},
		{
			each: paths("userIdentity.sessionContext.sourceIdentity"),
			kind: person, login: first("{.}"), owns: paths(".", "sourceIPAddress", "userAgent"),
		},
		{
			each: paths("responseElements.*"), when: tests{isIAMCall},
			kind: person, id: first("{.userId}"), login: first("{.userName}"), owns: paths("."),
		},
		{
			each: paths("requestParameters.userName", "requestParameters.newUserName"), when: tests{isIAMCall},
			kind: person, login: first("{.}"), owns: paths("."),
		},
		{
			each: paths("requestParameters.roleSessionName", "requestParameters.sourceIdentity"),
			when: tests{notByService, not(matches("{.}", madeUpSession))},
			kind: person, login: first("{.}"), owns: paths("."),
		},
		{
			each: paths("requestParameters.name"), when: tests{is("{eventName}", "GetFederationToken")},
			kind: person, login: first("{.}"), owns: paths("."),
		},
		{
			each: mayHoldARNs, find: userARN,
			kind: person, login: first("{.}"),
		},
		{
			each: mayHoldARNs, find: sessionARN,
			when: tests{notByService, not(matches("{.}", madeUpSession)), not(machineSession)},
			kind: person, login: first("{.}"),
		},
		{each: paths("resources.*.type"), kind: "resource", id: first("{.}")},
	},
	placeholders: []string{"HIDDEN_DUE_TO_SECURITY_REASONS", "AWS ROOT USER", "ANONYMOUS_PRINCIPAL", "anonymous", "unknown"},

	safe: []fields{
		{names: []string{
			"eventVersion", "eventTime", "eventSource", "eventName", "eventID", "eventType", "eventCategory",
			"awsRegion", "errorCode", "requestID", "sharedEventID", "readOnly", "managementEvent", "apiVersion",
			"recipientAccountId", "sessionCredentialFromConsole", "resources.*.type", "resources.*.accountId",
			"tlsDetails.tlsVersion", "tlsDetails.cipherSuite", "addendum.reason", "addendum.originalEventID",
			"userIdentity.type", "userIdentity.accountId", "userIdentity.invokedBy",
			"userIdentity.sessionContext.attributes.mfaAuthenticated", "userIdentity.sessionContext.sessionIssuer.type",
			"responseElements.ConsoleLogin", "responseElements.CheckMfa", "additionalEventData.MFAUsed",
			"insightDetails.state", "insightDetails.eventSource", "insightDetails.eventName",
			"insightDetails.insightType", "insightDetails.errorCode", "insightDetails.insightContext.statistics.**",
		}},
		{when: isMachineRole, names: []string{"userIdentity.sessionContext.sessionIssuer.arn"}},
		// A service that calls for someone puts its own name in place of an address.
		{
			when:  tests{is("{sourceIPAddress}", "*.amazonaws.com", "AWS Internal"), not(is("{sourceIPAddress}", "ec2-*"))},
			names: []string{"sourceIPAddress"},
		},
	},
	credentials: []fields{{names: []string{
		"sessionToken", "secretAccessKey", "secretKey", "x-amz-security-token", "x-amz-signature",
		"keyMaterial", "privateKey", "privateKeyBase64", "preSharedKey", "plaintext", "secretString", "secretBinary",
		"password", "oldPassword", "newPassword", "masterUserPassword", "servicePassword", "passwordData",
		"accessToken", "refreshToken", "idToken", "authToken", "authorizationToken", "clientSecret",
		"sAMLAssertion", "webIdentityToken", "tokenCode", "tokenValue", "base32StringSeed", "qRCodePNG",
	}}},
}
