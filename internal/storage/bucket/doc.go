// Package bucket lists and reads the objects of an S3 server as the files of a capture.
//
// It fetches ranges, several at a time, and keeps them in a temporary file, since a query passes
// over its bytes more than once. The first request that fails for good ends all reading of its
// listing's objects. No error holds a credential, or words that a server chose.
package bucket
