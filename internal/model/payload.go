package model

// Payload is the value of a typed event.
type Payload interface {
	// Encode returns the value as it is appended to a stream, or to none.
	Encode(stream string) (*EncodedPayload, error)
}

// EncodedPayload is a typed event's data, with what is personal in it.
type EncodedPayload struct {
	// Data is compact JSON.
	Data    string
	Version int
	// Owners become the event's first targets.
	Owners []PayloadOwner
	Values []PayloadValue
}

// PayloadOwner is a person who owns values of a typed event.
type PayloadOwner struct {
	ID        string
	Addresses []string
}

// PayloadValue is a span of the data, sealed under one of the owners.
type PayloadValue struct{ Start, End, Owner int }

// SealedValue describes a tagged field of a typed event that was read.
type SealedValue struct {
	// Path leads to it from the data, by JSON keys and list indexes, with dots between.
	Path string
	// Subject is its owner, or empty if the event arrived after their erasure.
	Subject string
	// Redacted reports that the value is not readable.
	Redacted bool
}
