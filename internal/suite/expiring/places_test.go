package expiring

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/archive/s3"
	"github.com/lethe/lethe/internal/testdb"
	"github.com/lethe/lethe/internal/testkit"
	"github.com/lethe/lethe/internal/testserver"
)

func TestObjectLockDelaysOnlyTheDeletionOfFiles(t *testing.T) {
	server := testserver.StartS3(t)
	testserver.ClearEnvironment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", server.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", server.SecretKey)
	site, bucket := newSite(t, testdb.Postgres(t)), server.Bucket(t, true)
	site.archive.Archive = testkit.Must(s3.New(s3.Config{Endpoint: server.URL, Bucket: bucket}))(t)
	// A legal hold is the kind of Object Lock that a test can end.
	lock := func(names []string, status minio.LegalHoldStatus) {
		for _, name := range names {
			testkit.Check(t, server.Admin.PutObjectLegalHold(site.ctx, bucket, name, minio.PutObjectLegalHoldOptions{Status: &status}))
		}
	}
	f := site.open()
	f.keep(tenDays)
	first := f.segment(ana.does("user.login"))
	locked := f.files("/data/")
	lock(locked, minio.LegalHoldEnabled)
	f.advance(9 * day)
	pruned := f.prune()
	testkit.Equal(t, "expired", []int64{pruned.Expired, f.verify().Expired}, []int64{first, first})
	shows(t, pruned.Kept, "Object Lock")
	testkit.Equal(t, "locked files", len(f.files(locked[0]))+len(f.files(locked[1])), 2)
	testkit.Equal(t, "events", len(f.search("action:user.login")), 0)
	f.isUnknown(ana)
	f.isSound()

	lock(locked, minio.LegalHoldDisabled)
	testkit.Equal(t, "kept", f.prune().Kept, "")
	for version := range server.Admin.ListObjects(f.ctx, bucket, minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
		testkit.Check(t, version.Err)
		hides(t, version.Key, locked...)
	}

	site.archive.Archive = testkit.Must(s3.New(s3.Config{Endpoint: server.URL, Bucket: bucket, Lock: s3.Compliance, LockFor: time.Hour}))(t)
	f.segment(ben.does("user.login"))
	publicKey := f.log.PublicKey()
	shows(t, testkit.Must(f.store.DestroyLog(f.ctx, logName))(t).Kept, "Object Lock")
	testkit.Equal(t, "data files, which are the locked ones", len(f.files("/data/")), 2)
	testkit.Equal(t, "faults", f.verifyArchive(publicKey).Faults, []lethe.Fault{})
}

// newRole returns a role with no privileges, and the URL that connects as it.
func (s *site) newRole() (name, database string) {
	name, password := "role_"+strings.ToLower(rand.Text()), rand.Text()
	s.exec("CREATE ROLE " + name + " LOGIN PASSWORD '" + password + "'")
	s.t.Cleanup(func() { s.exec("DROP OWNED BY " + name + "; DROP ROLE " + name) })
	place := testkit.Must(url.Parse(s.database))(s.t)
	place.User = url.UserPassword(name, password)
	return name, place.String()
}

func TestTheLeastPrivilegedRolesExpireAndDoNotDestroy(t *testing.T) {
	owner := onPostgres(t).open(members)
	options := owner.options(members)
	var application, maintenance string
	application, options.Database = owner.newRole()
	maintenance, options.MaintenanceDatabase = owner.newRole()
	// The database's own privileges are shared with other tests, and every role has these.
	for line := range strings.Lines(testkit.Must(owner.store.Grants(owner.ctx, application, maintenance))(t)) {
		if strings.HasPrefix(line, "GRANT") && !strings.Contains(line, "ON DATABASE") {
			owner.exec(line)
		}
	}
	f := owner.openWith(options)
	f.keep(lethe.Retention{Keep: lethe.Day, ArchiveKeep: 10 * lethe.Day, ContextKeep: 5 * lethe.Day})
	first := f.segment(ana.does("user.login"), ben.does("member.joined"), cleo.does("member.joined"))
	hold := f.hold(ben.who())
	f.erase(ben)
	testkit.Equal(t, "the erasure", f.release(hold)[0].State, lethe.ReceiptComplete)
	f.advance(9 * day)
	pruned := f.prune()
	testkit.Equal(t, "expired", []int{int(pruned.Expired), pruned.ExpiredSubjects, pruned.ExpiredDays}, []int{int(first), 1, 1})
	shows(t, f.export(cleo, "json"), cleo.name)
	failsWith(t, testkit.ErrOf(f.store.DestroyLog(f.ctx, logName)), lethe.ErrInvalid)
	f.isSound()
	testkit.Must(owner.store.DestroyLog(f.ctx, logName))(t)
}
