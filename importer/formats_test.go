package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe"
)

func kubernetesRecord(fields string) string {
	return `{"kind":"Event","auditID":"id-1","verb":"create","requestReceivedTimestamp":"2024-05-01T10:00:00.000001Z",` + fields + `}`
}

func cloudTrailRecord(service, name, fields string) string {
	return `{"eventVersion":"1.09","eventTime":"2024-05-01T10:00:00Z","eventSource":"` + service +
		`.amazonaws.com","eventName":"` + name + `",` + fields + `}`
}

func session(role, name, more string) string {
	return `"userIdentity":{"type":"AssumedRole","principalId":"AROA1:` + name + `","accountId":"444455556666",` +
		`"arn":"arn:aws:sts::444455556666:assumed-role/` + role + `/` + name + `",` +
		`"sessionContext":{"sessionIssuer":{"type":"Role","arn":"role/` + role + `"}` + more + `}}`
}

const iamUser = `"userIdentity":{"type":"IAMUser","principalId":"AIDAQUILLA","accountId":"444455556666","userName":"quilla"}`

// summary gives an event's source, action and outcome, then its parties as type/id/login/email.
func summary(event string) string {
	parts := []string{gjson.Get(event, "source").Str, gjson.Get(event, "action").Str, gjson.Get(event, "outcome").Str}
	for _, p := range append([]gjson.Result{gjson.Get(event, "actor")}, gjson.Get(event, "targets").Array()...) {
		parts = append(parts, strings.TrimRight(fmt.Sprintf("%s/%s/%s/%s", p.Get("type"), p.Get("id"), p.Get("login"), p.Get("email")), "/"))
	}
	return strings.Join(parts, " | ")
}

func TestRecordsBecomeEvents(t *testing.T) {
	for name, test := range map[string]struct{ record, want string }{
		"person": {
			kubernetesRecord(`"user":{"username":"zora"},"objectRef":{"resource":"pods","subresource":"exec"},"responseStatus":{"code":101}`),
			"kubernetes | pods.exec.create | success | user/zora | resource/pods",
		},
		"impersonation": {
			kubernetesRecord(`"user":{"username":"system:admin"},"impersonatedUser":{"username":"zora"},"responseStatus":{"code":403.0}`),
			"kubernetes | create | failure | user/zora | service/system:admin",
		},
		"impersonated machine, first stage": {
			kubernetesRecord(`"user":{"username":"zora"},"impersonatedUser":{"username":"system:node:n1"}`),
			"kubernetes | create |  | service/system:node:n1 | user/zora",
		},
		"binding": {
			kubernetesRecord(`"user":{},"requestObject":{"subjects":[{"kind":"Group","name":"ops"},{"kind":"User","name":"yusuf"},` +
				`{"kind":"User","name":"system:anonymous"}]},"responseObject":{"subjects":[{"kind":"User","name":"yusuf"}]}`),
			"kubernetes | create |  |  | user/yusuf",
		},
		"address for a resource": {
			kubernetesRecord(`"objectRef":{"resource":"zora@example.org"}`),
			"kubernetes | create |  |  | resource/zora@example.org",
		},
		"IAM user made": {
			cloudTrailRecord("iam", "CreateUser", iamUser+`,"requestParameters":{"userName":"rurik"},"responseElements":{"user":{"userId":"AIDARURIK","userName":"rurik"}}`),
			aws + "iam.CreateUser | success | user/AIDAQUILLA/quilla | user/AIDARURIK/rurik",
		},
		"own key": {
			cloudTrailRecord("iam", "CreateAccessKey", iamUser+`,"errorCode":"LimitExceeded","requestParameters":{"userName":"quilla"}`),
			aws + "iam.CreateAccessKey | failure | user/AIDAQUILLA/quilla",
		},
		"people in a policy": {
			cloudTrailRecord("kms", "PutKeyPolicy", iamUser+`,"resources":[{"type":"AWS::KMS::Key"}],"requestParameters":{"policy":`+
				strconv.Quote(`["arn:aws:iam::444455556666:user/eng/rurik","arn:aws:iam::444455556666:user/eng/*"]`)+`}`),
			aws + "kms.PutKeyPolicy | success | user/AIDAQUILLA/quilla | user//rurik | resource/AWS::KMS::Key",
		},
		"root": {
			cloudTrailRecord("iam", "EnableMFADevice", `"userIdentity":{"type":"Root","principalId":"444455556666","accountId":"444455556666"},"requestParameters":{"userName":"AWS ROOT USER"}`),
			aws + "iam.EnableMFADevice | success | user/arn:aws:iam::444455556666:root",
		},
		"hidden name": {
			cloudTrailRecord("signin", "ConsoleLogin", `"userIdentity":{"type":"IAMUser","accountId":"not a number","userName":"HIDDEN_DUE_TO_SECURITY_REASONS"},"responseElements":{"ConsoleLogin":"Failure"}`),
			"cloudtrail | signin.ConsoleLogin | failure | user",
		},
		"person's session":    {cloudTrailRecord("s3", "ListBuckets", session("Admin", "sanna@example.org", "")), aws + "s3.ListBuckets | success | user//sanna@example.org"},
		"instance's session":  {cloudTrailRecord("s3", "ListBuckets", session("Web", "i-0123456789abcdef0", "")), aws + "s3.ListBuckets | success | role/role/Web"},
		"service-linked role": {cloudTrailRecord("s3", "ListBuckets", session("AWSServiceRoleForConfig", "scan", "")), aws + "s3.ListBuckets | success | role/role/AWSServiceRoleForConfig"},
		"source identity": {
			cloudTrailRecord("s3", "ListBuckets", session("Ops", "botocore-session-17", `,"sourceIdentity":"sanna"`)),
			aws + "s3.ListBuckets | success | role/role/Ops | user//sanna",
		},
		"service": {
			cloudTrailRecord("sts", "AssumeRole", `"userIdentity":{"type":"AWSService","invokedBy":"lambda.amazonaws.com"},"recipientAccountId":"444455556666","requestParameters":{"roleSessionName":"resize"}`),
			aws + "sts.AssumeRole | success | service/lambda.amazonaws.com",
		},
		"insight": {
			`{"eventVersion":"1.08","eventTime":"2024-05-01T10:00:00Z","recipientAccountId":"444455556666","insightDetails":{"insightType":"ApiErrorRateInsight"}}`,
			aws + "cloudtrail.ApiErrorRateInsight |  | ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := collectText(t, test.record)
			if len(got.events) != 1 {
				t.Fatalf("got %q", *got)
			}
			if event := got.events[0]; summary(event) != test.want || gjson.Get(event, "data").Raw != test.record {
				t.Errorf("got  %s\nwant %s\nfrom %s", summary(event), test.want, event)
			}
		})
	}
}

func TestTheLookupAPIGivesTheSameEventAsATrail(t *testing.T) {
	record := cloudTrailRecord("s3", "ListBuckets", iamUser)
	got := collectText(t, lines(record, `{"Events":[{"EventId":"e","CloudTrailEvent":`+strconv.Quote(record)+`}],"NextToken":"t"}`))
	if len(got.events) != 2 || got.events[0] != got.events[1] {
		t.Errorf("got %q", *got)
	}
}

func TestKubernetesTimes(t *testing.T) {
	got := collectText(t, lines(kubernetesRecord(`"stageTimestamp":"2024-05-01T10:09:00Z"`), `{"auditID":"2","verb":"get","timestamp":"2017-01-02 03:04:05+0000"}`))
	if times := gjson.Get("["+strings.Join(got.events, ",")+"]", "#.time").Raw; times != `["2024-05-01T10:00:00.000001Z","2017-01-02T03:04:05Z"]` {
		t.Errorf("got %s", times)
	}
}

func TestCredentialsAreDropped(t *testing.T) {
	secret := func(fields string) string { return kubernetesRecord(`"objectRef":{"resource":"secrets"},` + fields) }
	sts := func(fields string) string { return cloudTrailRecord("sts", "AssumeRole", `"responseElements":`+fields) }
	configMap := kubernetesRecord(`"objectRef":{"resource":"configmaps"},"requestObject":{"data":{"token":"kept"}}`)
	for _, test := range [][2]string{
		{sts(`{"a":1.50,"sessionToken":"s","b":12345678901234567890}`), sts(`{"a":1.50,"b":12345678901234567890}`)},
		{sts(`{ "SessionToken" : "s" , "secretAccessKey":"s" , "a":[{"keyMateria\u006c":{"password":"s"}}], "password":"s" }`), sts(`{"a":[{}]}`)},
		{sts(`{"password":true}`), sts(`{"password":true}`)},
		{
			secret(`"responseObject":{"items":[{"data":{"k":"s"},"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"s"}}}]}`),
			secret(`"responseObject":{"items":[{"metadata":{"annotations":{}}}]}`),
		},
		{secret(`"requestObject":[{"op":"add","value":"s"}]`), secret(`"requestObject":[{"op":"add"}]`)},
		{
			kubernetesRecord(`"objectRef":{"subresource":"token"},"responseObject":{"status":{"token":"s"}}`),
			kubernetesRecord(`"objectRef":{"subresource":"token"},"responseObject":{"status":{}}`),
		},
		{configMap, configMap},
	} {
		got := collectText(t, test[0])
		if len(got.events) != 1 || gjson.Get(got.events[0], "data").Raw != test[1] {
			t.Errorf("got %q\nwant the data %s", *got, test[1])
		}
	}
}

func TestRejectionsNameTheFieldAndQuoteNothing(t *testing.T) {
	got := collectText(t, lines(
		`{"eventVersion":"1.08","eventTime":"2024-05-01T10:00:00Z","eventSource":"zora"}`,
		`{"eventVersion":"1.08","eventTime":"zora","eventSource":"s3","eventName":"Get"}`,
		`{"auditID":"zora","verb":"get"}`,
		`{"auditID":"1","zora":{"zora":zora}}`,
		`{"CloudTrailEvent":"zora"}`,
		`{"id":"zora"}`,
	))
	want := []string{
		"f:1: eventName: missing, and a cloudtrail record needs it",
		"f:2: eventTime: not a time such as 2026-03-01T09:30:00Z",
		"f:3: requestReceivedTimestamp: missing, and a kubernetes record needs it",
		"f:4: the text is not valid JSON, at byte 31",
		"f:5: CloudTrailEvent: not a JSON object",
		"f:6: not in a known format, so describe it with --rules; as a native event: action: is required",
	}
	if !slices.Equal(got.rejected, want) {
		t.Errorf("got\n%s", lines(got.rejected...))
	}
}

func TestRecordsThatWouldTakeMuchWorkAreRefusedEarly(t *testing.T) {
	var subjects []string
	for i := range 3 * lethe.MaxPeople {
		subjects = append(subjects, fmt.Sprintf(`{"kind":"User","name":"u%d"}`, i))
	}
	got := collectText(t, lines(
		kubernetesRecord(`"requestObject":{"subjects":[`+strings.Join(subjects, ",")+`]}`),
		cloudTrailRecord("s3", "Get", `"password":[`+strings.Repeat("0,", maxNodes)+`0]`),
		`{"CloudTrailEvent":"{\"a\":`+strings.Repeat("[", 5000)+`"}`,
		kubernetesRecord(strings.Repeat(`"x":1,`, 10_000)+`"responseObject":{"items":[`+strings.Repeat(`{"spec":{"username":"u"}},`, 4000)+`0]}`),
		`{"id":{"applicationName":"`+strings.Repeat("x", 1000)+`"},"events":[`+strings.Repeat("{},", 1000)+`{}]}`,
	))
	want := []string{
		"f:1: names more than the limit of 1000 people an event",
		"f:2: the event is over the limit of 1 MiB",
		"f:3: CloudTrailEvent: " + causeTooDeep,
		"f:4: " + errTooManySteps.Error(),
		"f:5: events: has too many items to repeat the rest of the record for each",
	}
	if !slices.Equal(got.rejected, want) {
		t.Errorf("got\n%s", lines(got.rejected...))
	}
}
