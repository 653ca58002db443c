package importer

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/lethe/lethe/internal/testdb"
)

// erasureCases are records in which every value of a person's own is distinctive.
var erasureCases = map[string]struct {
	records []string
	// own maps the name that a person is erased by to their values.
	own map[string][]string
	// unclassified values are sealed, although they are nobody's own.
	unclassified []string
	// readable is what an auditor sees of the first record when everyone is erased.
	readable map[string]string
}{
	"kubernetes": {
		records: []string{
			kubernetesRecord(`"requestURI":"/apis/rbac/v1/namespaces/team-lilac/rolebindings","user":{"username":"zoraida","uid":"uid-zq81","groups":["guild-heron"]},` +
				`"sourceIPs":["203.0.113.71"],"userAgent":"agent-zq","objectRef":{"resource":"rolebindings","namespace":"team-lilac","name":"grant-plum"},` +
				`"responseStatus":{"code":409,"reason":"Conflict"},"requestObject":{"kind":"RoleBinding","subjects":[{"kind":"User","name":"yusufcan"}]},` +
				`"annotations":{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":"allowed to User \"zoraida\""}`),
			kubernetesRecord(`"user":{"username":"system:admin"},"impersonatedUser":{"username":"yusufcan","extra":{"badge":["badge-yx42"]}},` +
				`"sourceIPs":["2001:db8::7a"],"responseStatus":{"code":403,"message":"User \"yusufcan\" cannot create"}`),
			kubernetesRecord(`"user":{"username":"oidc:xenia@example.org","groups":["guild-crane"]},"impersonatedUser":{"username":"system:node:n1"},"sourceIPs":["198.51.100.93"]`),
			kubernetesRecord(`"user":{"username":"system:kubelet"},"objectRef":{"resource":"subjectaccessreviews"},"requestObject":{"spec":{"user":"zoraida","groups":["guild-heron"]}}`),
		},
		own: map[string][]string{
			"zoraida":           {"zoraida", "uid-zq81", "guild-heron", "203.0.113.71", "agent-zq"},
			"yusufcan":          {"yusufcan", "badge-yx42", "2001:db8::7a"},
			"xenia@example.org": {"xenia", "guild-crane", "198.51.100.93"},
		},
		unclassified: []string{"team-lilac", "grant-plum"},
		readable: map[string]string{
			"action": "rolebindings.create", "outcome": "failure", "time": "2024-05-01T10:00:00.000001Z", "targets.0.id": "rolebindings",
			"data.responseStatus.reason": "Conflict", `data.annotations.authorization\.k8s\.io/decision`: "allow",
		},
	},
	"cloudtrail": {
		records: []string{
			cloudTrailRecord("iam", "CreateUser", iamUser+`,"sourceIPAddress":"203.0.113.72","awsRegion":"eu-west-1","requestParameters":{"userName":"rurikson","tags":["desk-plum"]},`+
				`"responseElements":{"user":{"userId":"AIDARURIK","userName":"rurikson","arn":"arn:aws:iam::444455556666:user/rurikson"}}`),
			cloudTrailRecord("iam", "AddUserToGroup", session("Admin", "sannamari@example.org", "")+`,"sourceIPAddress":"198.51.100.94","requestParameters":{"userName":"rurikson"}`),
			cloudTrailRecord("s3", "PutBucketPolicy", session("Web", "i-0123456789abcdef0", "")+`,"errorMessage":"arn:aws:iam::444455556666:user/quilla is no principal"`),
			cloudTrailRecord("sts", "AssumeRole", `"userIdentity":{"type":"Root","principalId":"444455556666","accountId":"444455556666","accessKeyId":"AKIAROOTKEY"},`+
				`"sourceIPAddress":"192.0.2.95","requestParameters":{"roleSessionName":"tiberius"}`),
			cloudTrailRecord("s3", "ListBuckets", session("Ops", "tiberius", "")+`,"sourceIPAddress":"192.0.2.96"`),
		},
		own: map[string][]string{
			"quilla":                         {"quilla", "AIDAQUILLA", "203.0.113.72"},
			"rurikson":                       {"rurikson", "AIDARURIK"},
			"sannamari@example.org":          {"sannamari", "198.51.100.94"},
			"tiberius":                       {"tiberius", "192.0.2.96"},
			"arn:aws:iam::444455556666:root": {":root", "AKIAROOTKEY", "192.0.2.95"},
		},
		unclassified: []string{"desk-plum"},
		readable: map[string]string{
			"action": "iam.CreateUser", "outcome": "success", "source": "cloudtrail:444455556666",
			"data.awsRegion": "eu-west-1", "data.userIdentity.type": "IAMUser", "data.userIdentity.accountId": "444455556666",
		},
	},
}

func TestErasingEachPersonLeavesTheOthers(t *testing.T) {
	for format, test := range erasureCases {
		path := write(t, filepath.Join(t.TempDir(), format), lines(test.records...))
		for erased := range test.own {
			t.Run(format+"/"+erased, func(t *testing.T) {
				testdb.Each(t, func(t *testing.T, database string) {
					log := openLog(t, database)
					expectImport(t, log, Result{Appended: int64(len(test.records))}, path)
					erase(t, log, erased)
					all := lines(search(t, log, "")...)
					for name, values := range test.own {
						for _, value := range values {
							if strings.Contains(all, value) != (name != erased) {
								t.Errorf("wrong about %s's %q:\n%s", name, value, all)
							}
						}
					}
					expectImport(t, log, Result{Duplicates: int64(len(test.records))}, path)
				})
			})
		}
	}
}

func TestOnlySafeFieldsAreInTheClear(t *testing.T) {
	for format, test := range erasureCases {
		t.Run(format, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, database string) {
				log := openLog(t, database)
				path := write(t, filepath.Join(t.TempDir(), format), lines(test.records...))
				expectImport(t, log, Result{Appended: int64(len(test.records))}, path)
				for i, event := range search(t, log, "") {
					if got := gjson.Get(event, "data").Raw; got != test.records[i] {
						t.Errorf("read back %s\nwant %s", got, test.records[i])
					}
				}
				stored, sealed := testdb.Dump(t, database), slices.Clone(test.unclassified)
				for name, values := range test.own {
					sealed = append(sealed, values...)
					erase(t, log, name)
				}
				for _, value := range sealed {
					if bytes.Contains(stored, []byte(value)) {
						t.Errorf("the database holds %q", value)
					}
				}
				event := search(t, log, "")[0]
				for path, want := range test.readable {
					if got := gjson.Get(event, path).String(); got != want {
						t.Errorf("%s reads %q, want %q", path, got, want)
					}
				}
			})
		})
	}
}

func TestImpersonationSharesTheAddressBetweenBothPeople(t *testing.T) {
	record := kubernetesRecord(`"user":{"username":"zoraida"},"impersonatedUser":{"username":"yusufcan"},"sourceIPs":["203.0.113.71"]`)
	path := write(t, filepath.Join(t.TempDir(), "audit"), record)
	for erased, other := range map[string]string{"zoraida": "yusufcan", "yusufcan": "zoraida"} {
		testdb.Each(t, func(t *testing.T, database string) {
			log := openLog(t, database)
			expectImport(t, log, Result{Appended: 1}, path)
			erase(t, log, erased)
			event := search(t, log, "")[0]
			if strings.Contains(event, erased) || strings.Contains(event, "203.0.113.71") || !strings.Contains(event, other) {
				t.Errorf("after erasing %s: %s", erased, event)
			}
		})
	}
}
