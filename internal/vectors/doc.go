// Package vectors has only tests. They freeze the formats of docs/format.md with
// the data in testdata/vectors.
package vectors
