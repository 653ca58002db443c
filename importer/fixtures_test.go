package importer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lethe/lethe/internal/testkit"
)

// fixture describes a file in testdata. Every value of a person's own is distinctive.
// In each file, "SECRET" is a credential and "plum" is in a value that no rule classifies.
type fixture struct {
	file, rules string
	skipped     int64
	// events are what [summary] gives.
	events []string
	// own maps the name that a person is erased by to their values.
	own map[string][]string
	// readable is what an auditor sees of the first event when everyone is erased.
	readable map[string]string
}

func (f fixture) path() string { return filepath.Join("testdata", f.file) }

func (f fixture) options(t *testing.T) Options {
	if f.rules == "" {
		return Options{}
	}
	text, err := os.ReadFile(filepath.Join("testdata", f.rules))
	testkit.Check(t, err)
	return Options{Rules: rules(t, string(text))}
}

const (
	aws       = "cloudtrail:444455556666 | "
	microsoft = "m365:00000000-1111-2222-3333-444444444444 | "
	robot     = "service/ci@shop.iam.gserviceaccount.com"
)

var fixtures = []fixture{
	{
		file: "kubernetes.ndjson",
		events: []string{
			"kubernetes | rolebindings.create | failure | user/zoraida | resource/rolebindings | user/yusufcan",
			"kubernetes | create | failure | user/yusufcan | service/system:admin",
			"kubernetes | get |  | service/system:node:n1 | user/oidc:xenia@example.org",
			"kubernetes | subjectaccessreviews.create |  | service/system:kubelet | resource/subjectaccessreviews | user/zoraida",
		},
		own: map[string][]string{
			"zoraida":           {"zoraida", "uid-zq81", "guild-heron", "203.0.113.71", "agent-zq"},
			"yusufcan":          {"yusufcan", "badge-yx42", "2001:db8::7a"},
			"xenia@example.org": {"xenia", "guild-crane", "198.51.100.93"},
		},
		readable: map[string]string{
			"time": "2024-05-01T10:00:00.000001Z", "targets.0.id": "rolebindings",
			"data.responseStatus.reason": "Conflict", `data.annotations.authorization\.k8s\.io/decision`: "allow",
		},
	},
	{
		file: "cloudtrail.json",
		events: []string{
			aws + "iam.CreateUser | success | user/AIDAQUILLA/quilla | user/AIDARURIK/rurikson",
			aws + "iam.AddUserToGroup | success | user//sannamari@example.org | user//rurikson",
			aws + "s3.PutBucketPolicy | failure | role/role/Web | user//quilla",
			aws + "sts.AssumeRole | success | user/arn:aws:iam::444455556666:root | user//tiberius",
			aws + "s3.ListBuckets | success | user//tiberius",
		},
		own: map[string][]string{
			"quilla":                         {"quilla", "AIDAQUILLA", "203.0.113.72"},
			"rurikson":                       {"rurikson", "AIDARURIK"},
			"sannamari@example.org":          {"sannamari", "198.51.100.94"},
			"tiberius":                       {"tiberius", "192.0.2.96"},
			"arn:aws:iam::444455556666:root": {":root", "AKIAROOTKEY", "192.0.2.95"},
		},
		readable: map[string]string{"data.awsRegion": "eu-west-1", "data.userIdentity.type": "IAMUser", "data.userIdentity.accountId": "444455556666"},
	},
	{
		file: "github.ndjson",
		events: []string{
			"github | org.add_member | success | user/7100001/marisolq | user/7100002/nkechi-o | resource/org",
			"github | repo.create | success | user/7100002/nkechi-o | resource/repo",
			"github | org.block_user | success | service/tidy-up[bot] | user//ottokar9 | resource/org",
			"github | hook.create | success |  | user//marisolq | resource/hook",
		},
		own: map[string][]string{
			"marisolq":            {"marisolq", "7100001", "203.0.113.73", "Paraguay"},
			"n.okoro@example.org": {"nkechi", "7100002", "198.51.100.97", "okoro"},
			"ottokar9":            {"ottokar9"},
		},
		readable: map[string]string{"time": "2024-05-01T10:00:00.123Z", "data.org": "acme", "data.permission": "read"},
	},
	{
		file: "github.csv",
		events: []string{
			"github | org.invite_member | success | user//marisolq | user///ottokar@example.org | resource/org",
			"github | repo.add_member | success | user//nkechi-o | user//marisolq | resource/repo",
		},
		own:      map[string][]string{"marisolq": {"marisolq", "PY-own"}, "nkechi-o": {"nkechi", "NG-own"}, "ottokar@example.org": {"ottokar"}},
		readable: map[string]string{"time": "2024-05-01T10:00:00.123Z", "data.data.events.1": "fork"},
	},
	{
		file: "okta.ndjson",
		events: []string{
			"okta | application.user_membership.add | success | user/00uPILAR//pilar@example.org | user/00uRADEK//radek@example.org | resource/AppInstance",
			"okta | user.account.lock | failure | service/system@okta.com | user/00uRADEK//radek@example.org",
			"okta | user.session.start | failure | user//sigrunh",
		},
		own: map[string][]string{
			"pilar@example.org": {"pilar@", "00uPILAR", "Quesada", "203.0.113.74", "Cartagena"},
			"radek@example.org": {"radek@", "00uRADEK", "Svoboda", "0uaASSIGNED"},
			"sigrunh":           {"sigrunh", "192.0.2.98", "IS-101"},
		},
		readable: map[string]string{"data.displayMessage": "Add user to application membership", "data.target.1.displayName": "Wiki"},
	},
	{
		file:   "okta.csv",
		events: []string{"okta | user.lifecycle.suspend | success | user/00uPILAR//pilar@example.org | user/00uRADEK//radek@example.org"},
		own: map[string][]string{
			"pilar@example.org": {"pilar@", "00uPILAR", "Quesada", "203.0.113.74"}, "00uRADEK": {"radek@", "00uRADEK", "Svoboda"},
		},
		readable: map[string]string{"time": "2024-05-01T10:00:00.353Z", "data.target0.type": "User"},
	},
	{
		file: "google-cloud.ndjson", skipped: 1,
		events: []string{
			"google-cloud | SetIamPolicy | success | user///tomoko@example.org | user///ulrike@example.org | " + robot + " | resource/gcs_bucket",
			"google-cloud | google.iam.admin.v1.CreateServiceAccountKey | failure | " + robot + " | user///ulrike@example.org | resource/service_account",
			"google-cloud | storage.objects.get | success | user/principal://iam.googleapis.com/locations/global/workforcePools/staff/subject/vikramj/vikramj | resource/gcs_bucket",
		},
		own: map[string][]string{
			"tomoko@example.org": {"tomoko", "203.0.113.75"}, "ulrike@example.org": {"ulrike", "198.51.100.99"}, "vikramj": {"vikramj", "192.0.2.100"},
		},
		readable: map[string]string{
			"time": "2024-05-01T10:00:00.123456789Z", "targets.1.id": "ci@shop.iam.gserviceaccount.com",
			"data.protoPayload.serviceData.policyDelta.bindingDeltas.0.role": "roles/viewer",
		},
	},
	{
		file: "google-workspace.json",
		events: []string{
			"google-workspace:C01 | admin.ASSIGN_ROLE | success | user/110000000000000000001//wanjiru@example.org | user///xavierb@example.org | resource/DELEGATED_ADMIN_SETTINGS",
			"google-workspace:C01 | admin.RENAME_USER | success | user/110000000000000000001//wanjiru@example.org | user///yelena.old@example.org | resource/USER_SETTINGS",
			"google-workspace:C01 | login.login_failure | failure | user///yelena.new@example.org | resource/login",
			"google-workspace:C01 | admin.SUSPEND_USER | success | service/SYSTEM | user///xavierb@example.org | resource/USER_SETTINGS",
		},
		own: map[string][]string{
			"wanjiru@example.org":    {"wanjiru", "110000000000000000001", "203.0.113.76"},
			"xavierb@example.org":    {"xavierb"},
			"yelena.new@example.org": {"yelena.old", "yelena.new", "198.51.100.101"},
		},
		readable: map[string]string{"id": "-41-1", "data.events.#": "1", "data.events.0.parameters.0.value": "Help Desk"},
	},
	{
		file: "m365.ndjson",
		events: []string{
			microsoft + "AzureActiveDirectory.Add member to role | success | user///Anselm.K@example.org | user///benedetta_example.net#EXT#@example.org | resource/AzureActiveDirectory",
			microsoft + "OneDrive.FileAccessed | success | user///casimir@example.org | user//anselm_k_example_org | resource/File",
			microsoft + `Exchange.Set-Mailbox | failure | service/NT AUTHORITY\SYSTEM (Microsoft.Exchange.ServiceHost) | user///casimir@example.org | resource/Exchange`,
			microsoft + "AzureActiveDirectory.UserLoginFailed | failure | user///anselm.k@example.org | resource/AzureActiveDirectory",
		},
		own: map[string][]string{
			"anselm.k@example.org":  {"Anselm.K", "anselm.k", "anselm_k", "10032000AAAABBBB", "guid-of-anselm", "203.0.113.77"},
			"benedetta@example.net": {"benedetta", "guid-of-guest"},
			"casimir@example.org":   {"casimir", "198.51.100.102"},
		},
		readable: map[string]string{"time": "2024-05-01T10:00:00Z", "data.ModifiedProperties.0.NewValue": "Global Reader"},
	},
	{
		file: "entra.json",
		events: []string{
			"entra | Disable account | success | user/guid-dagny//dagny@example.org | user/guid-emeka//emeka@example.org | resource/Group",
			"entra | Sign-in | failure | user/guid-emeka//emeka@example.org | application/Portal",
			"entra | Update user | failure | service/Sync | user/guid-dagny//dagny@example.org",
		},
		own: map[string][]string{
			"dagny@example.org": {"dagny@", "guid-dagny", "Dagny Lund", "203.0.113.78"},
			"emeka@example.org": {"emeka@", "guid-emeka", "Emeka Obi", "198.51.100.103", "Enugu"},
		},
		readable: map[string]string{"data.category": "UserManagement", "data.targetResources.0.type": "User"},
	},
	{
		file: "cloudevents.json",
		events: []string{
			"cloudevents:shop.example.com | com.example.order.refunded |  | user/u-fenna | user/u-gaspard",
			"cloudevents | com.example.mail.sent |  |  | user///hanneke@example.org",
			"cloudevents | com.example.note |  | ",
		},
		own: map[string][]string{
			"u-fenna": {"fenna"}, "u-gaspard": {"u-gaspard", "Gaspard Roux", "555 0100"},
			"hanneke@example.org": {"hanneke", "eyJ0byI6Imhhbm5la2VAZXhhbXBsZS5vcmcifQ=="},
		},
		readable: map[string]string{"time": "2024-05-01T12:00:00+02:00", "id": "v-1"},
	},
	{
		file: "retraced.ndjson",
		events: []string{
			"retraced | member.remove | failure | user/u-isolde//isolde@example.org | user/u-joaquim",
			"retraced | report.view | success | user/u-joaquim | resource/report",
			"retraced | page.view | success | ",
		},
		own: map[string][]string{
			"isolde@example.org": {"isolde@", "u-isolde", "Brandt", "203.0.113.79"}, "u-joaquim": {"u-joaquim", "Reis", "198.51.100.104"},
		},
		readable: map[string]string{"time": "2024-05-01T10:00:00Z", "data.crud": "d", "data.target.type": "user"},
	},
	{
		file: "workos.ndjson",
		events: []string{
			"workos | team.user_added |  | user/user_KALINDA//kalinda@example.org | user/user_LORCAN | resource/team",
			"workos | user.deactivated |  | service/cleanup | user/user_LORCAN",
		},
		own: map[string][]string{
			"kalinda@example.org": {"kalinda@", "KALINDA", "Kalinda Rao", "203.0.113.80", "agent-kr"}, "user_LORCAN": {"LORCAN", "Walsh"},
		},
		readable: map[string]string{"time": "2024-05-01T10:00:00.336Z", "targets.1.id": "team"},
	},
	{
		file: "plain.csv",
		events: []string{
			"csv | role.granted | success | user//mirelap/mirela@example.org | user//nikolaiv",
			"csv | someone signed in | failure | user//Odile Marchand",
			"csv | export | success | user//nikolaiv | resource/file",
			"csv | backup | pending | service/system",
		},
		own: map[string][]string{
			"mirelap": {"mirelap", "mirela@", "203.0.113.81"}, "nikolaiv": {"nikolaiv", "192.0.2.106"}, "Odile Marchand": {"Marchand", "198.51.100.105"},
		},
		readable: map[string]string{"data.result": "OK", "data.target_type": "user", "data.action": "role.granted"},
	},
	{
		file: "shop.json", rules: "shop.yaml",
		events:   []string{"shop | order.refunded | success | user/c-perpetua | user///quirin@example.org | resource/order"},
		own:      map[string][]string{"c-perpetua": {"perpetua", "Adeyemi", "203.0.113.82"}, "quirin@example.org": {"quirin", "555 0101"}},
		readable: map[string]string{"time": "2024-05-01T10:00:00Z", "data.details.0.value": "12.5", "data.details.1.key": "customer"},
	},
}
