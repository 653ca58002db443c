// Package users tests the directory on both databases: as a library, and through the server's
// API, SCIM and sign-ins.
package users
