// Package kubeapi is the little of a Kubernetes client that the node's daemons need.
// client-go would more than double the memory of a daemon that is always running.
package kubeapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// Client calls one API server.
type Client struct {
	server string
	tls    *tls.Config
	http   *http.Client
	accept string
}

// New returns a client for the server at a URL. It sends no HTTP/2 pings, so
// its connection outlasts a sleep.
func New(server string, config *tls.Config) *Client {
	transport := &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true, DisableCompression: true}
	return &Client{server: server, tls: config, http: &http.Client{Transport: transport}}
}

// Load reads a kubeconfig that embeds one cluster and one client certificate.
func Load(path string) (*Client, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct {
		Clusters []struct {
			Cluster struct {
				Server string
				CA     string `yaml:"certificate-authority-data"`
			}
		}
		Users []struct {
			User struct {
				Cert string `yaml:"client-certificate-data"`
				Key  string `yaml:"client-key-data"`
			}
		}
	}
	// The parser's message could quote the key, so it is left out.
	if yaml.Unmarshal(data, &file) != nil || len(file.Clusters) != 1 || len(file.Users) != 1 {
		return nil, fmt.Errorf("%s is not a kubeconfig with one cluster and one user", path)
	}
	cluster, user := file.Clusters[0].Cluster, file.Users[0].User
	ca, caErr := base64.StdEncoding.DecodeString(cluster.CA)
	cert, certErr := base64.StdEncoding.DecodeString(user.Cert)
	key, keyErr := base64.StdEncoding.DecodeString(user.Key)
	pair, pairErr := tls.X509KeyPair(cert, key)
	if err := errors.Join(caErr, certErr, keyErr, pairErr); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%s has no certificate authority", path)
	}
	return New(cluster.Server, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS13}), nil
}

// OnlyAs returns a client that asks for a kind of meta.k8s.io in place of whole objects.
func (c *Client) OnlyAs(kind string) *Client {
	partial := *c
	partial.accept = "application/json;g=meta.k8s.io;v=v1;as=" + kind
	return &partial
}

// TLS returns a copy of the client's credentials and trusted authority.
func (c *Client) TLS() *tls.Config { return c.tls.Clone() }

// Close drops the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Get decodes the JSON at a path into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	body, err := c.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(out)
}

// Patch applies a JSON merge patch.
func (c *Client) Patch(ctx context.Context, path string, patch any) error {
	return c.send(ctx, http.MethodPatch, path, patch)
}

// Create adds an object to the collection at a path.
func (c *Client) Create(ctx context.Context, path string, object any) error {
	return c.send(ctx, http.MethodPost, path, object)
}

func (c *Client) send(ctx context.Context, method, path string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	body, err := c.do(ctx, method, path, data)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}

func (c *Client) do(ctx context.Context, method, path string, content []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", filepath.Base(os.Args[0]))
	request.Header.Set("Accept", cmp.Or(c.accept, "application/json"))
	switch method {
	case http.MethodPatch:
		request.Header.Set("Content-Type", "application/merge-patch+json")
	case http.MethodPost:
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusCreated {
		return response.Body, nil
	}
	defer response.Body.Close()
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&status) // The code is enough without it.
	return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, status.Message)
}
