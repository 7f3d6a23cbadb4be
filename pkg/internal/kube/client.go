// Package kube is a small client for the Kubernetes API. It leaves out the
// generated clientset, whose registration would slow every command's start.
package kube

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// Resources of the core group.
var (
	Pods            = core("pods")
	Nodes           = core("nodes")
	Services        = core("services")
	ServiceAccounts = core("serviceaccounts")
	Namespaces      = core("namespaces")
	Secrets         = core("secrets")
	Events          = core("events")

	PersistentVolumes = core("persistentvolumes")
)

func core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

// Client talks to one API server over one connection.
type Client struct {
	Config  *rest.Config
	Dynamic dynamic.Interface
	HTTP    *http.Client
}

// silenceLibrary keeps client-go from printing the errors that it also returns.
var silenceLibrary = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// New returns a client with no rate limit of its own. It connects on first use.
func New(config *rest.Config) (*Client, error) {
	silenceLibrary()
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.UserAgent = "dozekube"
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	dyn, err := dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{Config: config, Dynamic: dyn, HTTP: httpClient}, nil
}

// Get returns the body of a path such as "/readyz". Any status but 200 gives an
// error that the predicates of k8s.io/apimachinery/pkg/api/errors understand.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Config.Host+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return body, err
	}
	var status metav1.Status
	if json.Unmarshal(body, &status) == nil && status.Status == metav1.StatusFailure {
		return body, &apierrors.StatusError{ErrStatus: status}
	}
	return body, apierrors.NewGenericServerResponse(resp.StatusCode, http.MethodGet, schema.GroupResource{}, "", string(body), 0, false)
}

// Close drops the idle connection, which would otherwise keep the cluster awake.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }
