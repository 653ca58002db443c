// Package expiring tests what Lethe destroys and what keeps it from doing so: expiry, the
// context's period, holds, the export of a person and the destruction of a log, on both
// databases.
package expiring
