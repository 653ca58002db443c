package importer

// kubernetesMachine tests for the user names that a cluster keeps for its own parts.
func kubernetesMachine(name string) test { return is(name, "system:*", "eks:*") }

// kubernetesPerson is the rule for a person whose user name is at name.
func kubernetesPerson(name string, owns ...string) party {
	return party{
		when: tests{has(name), not(kubernetesMachine(name))},
		kind: person, id: first(name), name: first(name), owns: paths(owns...),
	}
}

func kubernetesService(name string) party {
	return party{when: tests{kubernetesMachine(name)}, kind: "service", id: first(name)}
}

// within applies a rule to each value at these paths that passes a test.
func within(rule party, when test, each ...string) party {
	rule.each, rule.when = paths(each...), append(tests{when}, rule.when...)
	return rule
}

// A client can put anything in a URL, and so in the resource of a failed request.
var plainResource = tests{not(is("{objectRef.resource}", "*@*")), not(is("{objectRef.subresource}", "*@*"))}

// kubernetes reads the API server's audit events: audit.k8s.io/v1 and its betas.
var kubernetes = &format{
	name:     "kubernetes",
	marks:    []string{"auditID", "requestURI", "objectRef", "sourceIPs"},
	wrappers: []string{"items"},
	noEvents: choice{use("an empty EventList", is("{kind}", "EventList"), not(has("{items.**}")))},

	// The stages of a request share its id and time, and are an event each.
	id:     first("{auditID}"),
	time:   first("{requestReceivedTimestamp}", "{timestamp}", "{stageTimestamp}", "{metadata.creationTimestamp}"),
	source: first("kubernetes"),
	action: choice{
		use("{objectRef.resource}.{objectRef.subresource}.{verb}", plainResource...),
		use("{objectRef.resource}.{verb}", plainResource...),
		use("{verb}"),
	},
	outcome: choice{
		use("failure", is("{responseStatus.code|before .}", "4??", "5??")),
		use("success", is("{responseStatus.code|before .}", "1??", "2??", "3??")),
	},

	actor: []party{
		kubernetesPerson("{impersonatedUser.username}", "impersonatedUser", "sourceIPs", "userAgent"),
		kubernetesService("{impersonatedUser.username}"),
		kubernetesPerson("{user.username}", "user", "sourceIPs", "userAgent"),
		kubernetesService("{user.username}"),
	},
	targets: []party{
		// Without impersonation these two find the actor again, and add nobody.
		kubernetesPerson("{user.username}", "user", "sourceIPs", "userAgent"),
		kubernetesService("{user.username}"),
		{kind: "resource", id: first("{objectRef.resource}")},
		// The subjects of role bindings: alone, in a list, or in a JSON patch.
		within(kubernetesPerson("{.name}", "."), is("{.kind}", "User"),
			"requestObject.subjects.*", "responseObject.subjects.*", "responseObject.items.*.subjects.*",
			"requestObject.*.value", "requestObject.*.value.*"),
		within(kubernetesPerson("{.user}", ".user", ".uid", ".groups", ".extra"),
			is("{objectRef.resource}", "*subjectaccessreviews"), "requestObject.spec", "responseObject.spec"),
		within(kubernetesPerson("{.username}", "."),
			is("{objectRef.resource}", "tokenreviews", "selfsubjectreviews"),
			"responseObject.status.user", "responseObject.status.userInfo"),
		within(kubernetesPerson("{.username}", ".username", ".uid", ".groups", ".extra"),
			is("{objectRef.resource}", "certificatesigningrequests"),
			"requestObject.spec", "responseObject.spec", "responseObject.items.*.spec"),
		within(kubernetesPerson("{.name}", ".name"), is("{.resource}", "users"), "objectRef"),
	},
	placeholders: []string{"~", "unknown"}, // OpenShift's "~" is whoever asks

	safe: []fields{
		{names: []string{
			"kind", "apiVersion", "level", "auditID", "stage", "verb",
			"requestReceivedTimestamp", "stageTimestamp", "timestamp", "metadata.creationTimestamp",
			"objectRef.resource", "objectRef.subresource", "objectRef.apiGroup", "objectRef.apiVersion",
			"responseStatus.code", "responseStatus.status", "responseStatus.reason",
			"responseStatus.details.kind", "responseStatus.details.group", `annotations.authorization\.k8s\.io/decision`,
			"requestObject.kind", "requestObject.apiVersion", "responseObject.kind", "responseObject.apiVersion",
		}},
		{when: tests{kubernetesMachine("{user.username}")}, names: []string{"user.username", "user.groups"}},
		{
			when:  tests{kubernetesMachine("{impersonatedUser.username}")},
			names: []string{"impersonatedUser.username", "impersonatedUser.groups"},
		},
		// Other namespaces, like objects, are often named after people.
		{
			when:  tests{is("{objectRef.namespace}", "default", "kube-system", "kube-public", "kube-node-lease")},
			names: []string{"objectRef.namespace"},
		},
		// Discovery and health requests have no resource: their URL says what they are.
		{
			when: tests{not(has("{objectRef.resource}")), matches("{requestURI}",
				`^/(api(/v1)?|apis(/[a-z0-9.-]+(/v\w+)?)?|healthz|livez|readyz|metrics|version|openapi/v\d)(\?timeout=\d+m?s)?$`)},
			names: []string{"requestURI"},
		},
	},
	credentials: []fields{
		{
			when: tests{anyOf(
				is("{objectRef.resource}", "secrets"),
				is("{requestObject.kind}", "Secret"),
				is("{responseObject.kind}", "Secret", "SecretList"),
			)},
			// "value" is a JSON patch's, and the annotations repeat the payload.
			names: []string{
				"data", "stringData", "value",
				"kubectl.kubernetes.io/last-applied-configuration", "openshift.io/token-secret.value",
			},
		},
		{
			when:  tests{anyOf(is("{objectRef.resource}", "tokenreviews"), is("{objectRef.subresource}", "token"))},
			names: []string{"token"},
		},
	},
}
