// Package evidence tests what an auditor is given: bundles, receipts, cosignatures, the
// report, and an archive with no database.
package evidence
