package download

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/parts/cache"
)

// maxChecksumFile is far above any real checksum file.
const maxChecksumFile = 1 << 20

// StatusError is an answer other than the file.
type StatusError int

func (e StatusError) Error() string {
	return fmt.Sprintf("%d %s", int(e), http.StatusText(int(e)))
}

// File downloads address, given as "HOST/PATH", checks it against its
// publisher's checksum file, or a digest given in its place, and only then hands it to use. Until then the bytes
// are kept in partial, from where a later call resumes.
func (c *Client) File(ctx context.Context, address, checksums, partial string, use func(io.Reader) error) error {
	source, want := c.locate(address), checksums
	if !isDigest(want) {
		var err error
		if want, err = c.checksum(ctx, c.locate(checksums), path.Base(address)); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return fault.LocalFile.Wrap(err, "cannot write to the cache")
	}
	keep := false
	defer func() {
		_ = file.Close()
		if !keep {
			_ = os.Remove(partial)
		}
	}()

	for {
		resumed := size(file) > 0
		if err := c.transfer(ctx, source, file); err != nil {
			keep = size(file) > 0
			return failed(source, err)
		}
		hash := sha256.New()
		if _, err := io.Copy(hash, io.NewSectionReader(file, 0, size(file))); err != nil {
			return failed(source, err)
		}
		got := hex.EncodeToString(hash.Sum(nil))
		if got == want {
			if err := use(io.NewSectionReader(file, 0, size(file))); err != nil {
				return failed(source, err)
			}
			return nil
		}
		// What an earlier command left may be the cause, so that case gets a fresh start.
		if !resumed || file.Truncate(0) != nil {
			return fault.Checksum.New("%s has the checksum %s, but its publisher lists %s", source.Redacted(), got, want)
		}
	}
}

// Read hands use what is at an address that the user gave, and so has no mirror and no checksum.
// use is called again if the transfer breaks off.
func (c *Client) Read(ctx context.Context, source *url.URL, use func(io.Reader) error) error {
	return c.retry(ctx, func() error {
		response, err := c.get(ctx, source, 0)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return use(response.Body)
	})
}

// transfer completes the file, resuming for as long as each try gets further.
func (c *Client) transfer(ctx context.Context, source *url.URL, file *os.File) error {
	furthest := size(file)
	for failures := 1; ; failures++ {
		err := c.resume(ctx, source, file)
		if now := size(file); now > furthest {
			furthest, failures = now, 0
		}
		if !transient(err) || failures == attempts || c.wait(ctx) != nil {
			return err
		}
	}
}

func (c *Client) resume(ctx context.Context, source *url.URL, file *os.File) error {
	offset := size(file)
	response, err := c.get(ctx, source, offset)
	if errors.Is(err, StatusError(http.StatusRequestedRangeNotSatisfiable)) {
		return nil // Nothing is left to get. The checksum tells whether that is so.
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		offset = 0
	}
	_, err = file.Seek(offset, io.SeekStart)
	if err := errors.Join(err, file.Truncate(offset)); err != nil {
		return fault.LocalFile.Wrap(err, "cannot write to the cache")
	}
	_, err = io.Copy(cache.Writer(file), response.Body)
	return err
}

func (c *Client) get(ctx context.Context, source *url.URL, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := c.http.Do(request)
	if err != nil {
		// The caller names the URL.
		return nil, errors.Unwrap(err)
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		_ = response.Body.Close()
		return nil, StatusError(response.StatusCode)
	}
	return response, nil
}

// Text fetches a small file that is published at "HOST/PATH".
func (c *Client) Text(ctx context.Context, address string) ([]byte, error) {
	return c.text(ctx, c.locate(address))
}

func (c *Client) text(ctx context.Context, source *url.URL) (text []byte, err error) {
	err = c.retry(ctx, func() error {
		response, err := c.get(ctx, source, 0)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err = io.ReadAll(io.LimitReader(response.Body, maxChecksumFile))
		return err
	})
	if err != nil {
		return nil, failed(source, err)
	}
	return text, nil
}

// checksum fetches the digest that a checksum file lists for name.
func (c *Client) checksum(ctx context.Context, source *url.URL, name string) (string, error) {
	text, err := c.text(ctx, source)
	if err != nil {
		return "", err
	}
	digest, ok := findDigest(string(text), name)
	if !ok {
		// Not a mismatch: this is what a captive portal's page looks like.
		return "", fault.Download.New("%s lists no checksum for %s", source.Redacted(), name)
	}
	return digest, nil
}

// findDigest reads a file that is one bare digest, or has lines as sha256sum
// prints them among others, such as those of a signature.
func findDigest(text, name string) (string, bool) {
	if only := strings.TrimSpace(text); isDigest(only) {
		return strings.ToLower(only), true
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) == 2 && isDigest(fields[0]) && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return strings.ToLower(fields[0]), true
		}
	}
	return "", false
}

func isDigest(text string) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && len(raw) == sha256.Size
}

func (c *Client) retry(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		if err := try(); !transient(err) || failures == attempts || c.wait(ctx) != nil {
			return err
		}
	}
}

// transient reports whether a server that can be reached has broken off or is
// busy. One that cannot be reached fails at once, so that nobody waits for a
// network that is not there.
func transient(err error) bool {
	if status, ok := errors.AsType[StatusError](err); ok {
		return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "read"
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded)
}

func failed(source *url.URL, err error) error { return failure(source.Redacted(), err) }

func failure(what string, err error) error {
	failure := fault.Download.Wrap(err, "cannot download %s", what)
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return failure.Next("If a proxy signs your connections, put its certificate in the certs folder of DOZEKUBE_HOME.")
	}
	return failure
}

func size(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}
