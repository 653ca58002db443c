// Package parts tests Lethe while the real parts that it stands on fail: disks, PostgreSQL,
// a pooler, S3 and Vault. It also tries each limit that the docs state.
package parts
