//go:build long && unix

package transcripts

import "testing"

func TestLongTranscripts(t *testing.T) { compare(t, "testdata/long") }
