package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
	"k8s.io/klog/v2"
)

const (
	tesseraOrigin    = "bench"
	tesseraBulkBatch = 4096
)

// tesseraKeys are the same in every process.
func tesseraKeys() (note.Signer, note.Verifier, error) {
	private, public, err := note.GenerateKey(rand.NewChaCha8([32]byte{}), tesseraOrigin)
	signer, signerErr := note.NewSigner(private)
	verifier, verifierErr := note.NewVerifier(public)
	return signer, verifier, errors.Join(err, signerErr, verifierErr)
}

// withTessera gives work a log on the POSIX driver, with no check for duplicates. An
// entry's future resolves once it is synced and in the tree. The signed checkpoint
// follows, off the clock.
func (t *trial) withTessera(ctx context.Context, batch uint, age time.Duration, work func(tessera.AddFn) error) error {
	quietTessera()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	signer, _, keyErr := tesseraKeys()
	driver, err := posix.New(ctx, posix.Config{Path: t.Dir})
	if err := errors.Join(err, keyErr); err != nil {
		return err
	}
	options := tessera.NewAppendOptions().WithCheckpointSigner(signer).WithBatching(batch, age).WithCheckpointInterval(time.Second)
	appender, shutdown, _, err := tessera.NewAppender(ctx, driver, options)
	if err != nil {
		return err
	}
	if err := errors.Join(work(appender.Add), shutdown(ctx)); err != nil {
		return err
	}
	return t.checkTessera(ctx)
}

// quietTessera leaves only errors on standard error.
func quietTessera() {
	klog.LogToStderr(false)
	klog.SetOutput(io.Discard)
}

func (t *trial) checkTessera(ctx context.Context) error {
	_, verifier, err := tesseraKeys()
	if err != nil {
		return err
	}
	checkpoint, _, _, err := client.FetchCheckpoint(ctx, client.FileFetcher{Root: t.Dir}.ReadCheckpoint, verifier, tesseraOrigin)
	if err != nil {
		return err
	}
	return checkCount("entries under Tessera's checkpoint", int64(checkpoint.Size), t.Events)
}

// tesseraWriters sizes a batch so that it goes as soon as every writer is in it.
func tesseraWriters(writers int) side {
	return side{name: fmt.Sprintf("Tessera x%d", writers), run: func(ctx context.Context, t *trial) error {
		return t.withTessera(ctx, uint(writers), 5*time.Millisecond, func(add tessera.AddFn) error {
			return t.measureWriters(ctx, writers, func(ctx context.Context, _ int, event []byte) error {
				_, err := add(ctx, tessera.NewEntry(event))()
				return err
			})
		})
	}}
}

func tesseraBulk() side {
	return side{name: "Tessera, batches of 4,096", run: func(ctx context.Context, t *trial) error {
		return t.withTessera(ctx, tesseraBulkBatch, 20*time.Millisecond, func(add tessera.AddFn) error {
			return t.measure(t.Events, func() error { return tesseraLoad(ctx, add, t.Input) })
		})
	}}
}

// tesseraLoad waits for an entry only when more are under way than Tessera queues.
func tesseraLoad(ctx context.Context, add tessera.AddFn, path string) error {
	futures := make(chan tessera.IndexFuture, 4*tesseraBulkBatch)
	waitUntil := func(left int) (err error) {
		for len(futures) > left && err == nil {
			_, err = (<-futures)()
		}
		return err
	}
	err := eachEvent(path, func(event []byte) error {
		futures <- add(ctx, tessera.NewEntry(bytes.Clone(event)))
		return waitUntil(cap(futures) - 1)
	})
	return errors.Join(err, waitUntil(0))
}

// tesseraVerify is Tessera's own fsck, with a worker a core. It checks the checkpoint's
// signature, reads every bundle of entries, hashes each entry, builds the tree again,
// and compares it with every stored tile and with the checkpoint's root. It does not
// look inside an entry, and there is no index to check.
func tesseraVerify() side {
	return side{name: "Tessera fsck", reads: "Tessera", prepare: tesseraBulk().run, run: func(ctx context.Context, t *trial) error {
		quietTessera()
		_, verifier, err := tesseraKeys()
		if err != nil {
			return err
		}
		var hashed int64
		hashLeaves := func(stored []byte) ([][]byte, error) {
			var bundle api.EntryBundle
			err := bundle.UnmarshalText(stored)
			for i, entry := range bundle.Entries {
				bundle.Entries[i] = rfc6962.DefaultHasher.HashLeaf(entry)
				hashed++
			}
			return bundle.Entries, err
		}
		check := fsck.New(tesseraOrigin, verifier, client.FileFetcher{Root: t.Dir}, hashLeaves, fsck.Opts{N: uint(runtime.GOMAXPROCS(0))})
		if err := t.measure(t.Events, func() error { return check.Check(ctx) }); err != nil {
			return err
		}
		return checkCount("entries that fsck hashed", hashed, t.Events)
	}}
}
