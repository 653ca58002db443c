package s3

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/minio/minio-go/v7"

	"github.com/lethe/lethe/archive"
)

// lockMessage tells a lock from a missing permission, which has the same code.
var lockMessage = regexp.MustCompile(`(?i)(protected|forbidden) by object lock|WORM protected`)

// Delete implements [archive.Deleter]. It never bypasses a governance lock.
func (a *Archive) Delete(ctx context.Context, name string) error {
	versions, markers, err := a.versionsOf(ctx, "delete", name)
	if err != nil || len(versions)+len(markers) == 0 {
		return err
	}
	// The oldest version goes last, so that the file never reads as anything else.
	for _, id := range slices.Concat(markers, versions) {
		err := a.client.RemoveObject(ctx, a.config.Bucket, a.key(name), minio.RemoveObjectOptions{VersionID: id})
		if lockMessage.MatchString(minio.ToErrorResponse(err).Message) {
			return a.pathError("delete", name, archive.ErrLocked)
		}
		if err != nil {
			return a.failure(ctx, "delete", name, err)
		}
	}
	if versions, _, err = a.versionsOf(ctx, "delete", name); len(versions) > 0 {
		return a.pathError("delete", name, errors.New("the server accepted the deletion, and still has a version of the file"))
	}
	return err
}
