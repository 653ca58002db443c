package forward

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe"
)

// webhook follows the Standard Webhooks scheme. Nothing that a caller wrote is in a header.
type webhook struct {
	poster
	destination string
	keys        wrapped
}

// batchBytes makes each event a batch, since the scheme has one in a request.
func (webhook) batchBytes() int { return 1 }

func (w webhook) send(ctx context.Context, events []lethe.StoredEvent) error {
	for i := range events {
		if err := w.sendOne(ctx, &events[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w webhook) sendOne(ctx context.Context, event *lethe.StoredEvent) error {
	var body bytes.Buffer
	err := appendJSON(&body, struct {
		Type      string          `json:"type"`
		Timestamp time.Time       `json:"timestamp"`
		Log       string          `json:"log"`
		Data      json.RawMessage `json:"data"`
	}{event.Action, headerTime(event), event.Log, event.JSON})
	if err != nil {
		return err
	}
	payload := bytes.TrimSpace(body.Bytes())
	// After a restore another event may have the same number, and must not pass for a repeat.
	id := fmt.Sprintf("msg_%s_%d_%d", w.destination, event.Seq, event.RecordedAt.UnixMicro())
	now := w.now()
	timestamp := strconv.FormatInt(now.Unix(), 10)
	secrets := []string{w.keys.Secret}
	if now.Before(w.keys.OldUntil) {
		secrets = append(secrets, w.keys.OldSecret)
	}
	var signatures []string
	for _, secret := range secrets {
		key, err := decodeKey(secret)
		if err != nil {
			return err
		}
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, payload)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	got, refused := w.post(ctx, http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {strings.Join(signatures, " ")}}, payload)
	if refused != nil {
		refused.isGone = got.status == http.StatusGone
		return refused
	}
	return nil
}
