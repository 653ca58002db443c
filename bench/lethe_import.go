package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const (
	// trailBytes is the size of each CloudTrail record, with its comma.
	trailBytes    = 1250
	recordsInFile = 4
	filesInFolder = 250
)

// The CloudTrail rows count kilobytes of text, not events, because such a record is
// about twice the size of a native event.
func importRows() []row {
	native := side{name: "lethe import, native, kB", run: func(ctx context.Context, t *trial) error {
		return importKilobytes(ctx, t, lineBytes)
	}}
	targets := []target{times(0.5, native.asPeer("the native format")), underMiB(250)}
	immudb := peer{"immudb SQL", []side{immudbSQL(250), immudbSQL(500), immudbSQL(1000)}}
	return []row{
		{
			name: "import", work: "Import of an NDJSON file, SQLite", events: 200_000,
			lethe: side{name: "lethe import, SQLite", run: importFile}, targets: []target{times(3, immudb), underMiB(250)},
		},
		{
			name: "import-records", work: "Import of one CloudTrail file of 2 GB, SQLite", events: 1_600_000,
			lethe:   side{name: "lethe import, one Records file, kB", prepare: writeTrailFile, run: importTrail},
			targets: targets,
		},
		{
			name: "import-folder", work: "Import of 50,000 small CloudTrail gzip files, SQLite", events: 50_000 * recordsInFile,
			lethe:   side{name: "lethe import, gzip files, kB", prepare: writeTrailFolder, run: importTrail},
			targets: targets,
		},
	}
}

func importKilobytes(ctx context.Context, t *trial, bytesEach int) error {
	err := importFile(ctx, t)
	t.result.Rate *= float64(bytesEach) / 1000
	return err
}

func (t *trial) trailPath() string { return filepath.Join(t.Dir, "trail") }

// importTrail removes its input, which would be counted as part of the store.
func importTrail(ctx context.Context, t *trial) error {
	t.Input = t.trailPath()
	return errors.Join(importKilobytes(ctx, t, trailBytes), os.RemoveAll(t.Input))
}

func writeTrailFile(_ context.Context, t *trial) (err error) {
	file, err := os.Create(t.trailPath())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriterSize(file, 1<<20)
	return errors.Join(newTrail().write(out, t.Events), out.Flush())
}

func writeTrailFolder(_ context.Context, t *trial) error {
	records := newTrail()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	for file := 0; file*recordsInFile < t.Events; file++ {
		packed.Reset()
		packer.Reset(&packed)
		path := filepath.Join(t.trailPath(), fmt.Sprintf("%04d/%06d.json.gz", file/filesInFolder, file))
		err := errors.Join(
			records.write(packer, min(recordsInFile, t.Events-file*recordsInFile)), packer.Close(),
			os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, packed.Bytes(), 0o600),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

// trail makes CloudTrail records of as many people as the native events have.
type trail struct {
	random *rand.Rand
	at     time.Time
	line   []byte
}

func newTrail() *trail { return &trail{random: rand.New(rand.NewPCG(3, 4)), at: firstEventAt} }

func (t *trail) write(out io.Writer, records int) error {
	opening := `{"Records":[`
	for range records {
		if _, err := out.Write(t.appendRecord(append(t.line[:0], opening...))); err != nil {
			return err
		}
		opening = ","
	}
	_, err := io.WriteString(out, "]}")
	return err
}

func (t *trail) appendRecord(line []byte) []byte {
	start, random := len(line), t.random
	actor, target := random.IntN(actors), random.IntN(targets)
	t.at = t.at.Add(time.Duration(1+random.IntN(20_000)) * time.Microsecond)
	line = fmt.Appendf(line, `{"eventVersion":"1.09","userIdentity":{"type":"IAMUser","principalId":"AIDA%017d",`+
		`"arn":"arn:aws:iam::111122223333:user/%s","accountId":"111122223333","accessKeyId":"ASIA%016X","userName":"%[2]s",`+
		`"sessionContext":{"attributes":{"creationDate":"2024-01-01T00:00:00Z","mfaAuthenticated":"true"}}},`, actor, actorID(actor), random.Uint64())
	line = fmt.Appendf(line, `"eventTime":"%s","eventSource":"s3.amazonaws.com","eventName":"PutObject","awsRegion":"eu-west-1",`+
		`"sourceIPAddress":"198.18.%d.%d","userAgent":"aws-cli/2.15.%d Python/3.11.8 Linux/6.1 exe/x86_64",`,
		t.at.Format(time.RFC3339), actor%256, random.IntN(256), actor%30)
	line = fmt.Appendf(line, `"requestID":"%016X","eventID":"%016x%016x","readOnly":false,"eventType":"AwsApiCall","managementEvent":false,`+
		`"recipientAccountId":"111122223333","eventCategory":"Data","tlsDetails":{"tlsVersion":"TLSv1.3","cipherSuite":"TLS_AES_128_GCM_SHA256"},`,
		random.Uint64(), random.Uint64(), random.Uint64())
	line = fmt.Appendf(line, `"resources":[{"type":"AWS::S3::Object","ARN":"arn:aws:s3:::documents/t_%05d"}],"responseElements":null,`+
		`"requestParameters":{"bucketName":"documents","key":"t_%05[1]d","tagging":"`, target)
	const end = `"}}`
	length := start + trailBytes - len(","+end)
	for len(line) < length {
		line = append(append(line, words[random.IntN(len(words))]...), ' ')
	}
	t.line = append(line[:length], end...)
	return t.line
}
