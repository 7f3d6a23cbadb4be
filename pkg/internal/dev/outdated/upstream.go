package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"go.yaml.in/yaml/v3"

	"github.com/dozekube/dozekube/internal/pins"
)

const githubAPI = "api.github.com"

// upstream asks the pins' sources.
type upstream struct {
	transport http.RoundTripper
	// githubToken raises GitHub's limit on requests. It may be empty.
	githubToken string
}

// releases lists what a pin's source has published, in no order.
func (u upstream) releases(ctx context.Context, p pins.Pin) (versions []string, err error) {
	words := func(body []byte) error {
		versions = strings.Fields(string(body))
		return nil
	}
	switch p.Kind {
	case "image":
		repository, err := name.NewRepository(p.Address)
		if err != nil {
			return nil, err
		}
		return remote.List(repository, remote.WithContext(ctx), remote.WithTransport(u.transport))
	case "kubernetes":
		err = u.read(ctx, p.Address+"/stable"+strings.Replace(p.Line, "v", "-", 1)+".txt", words)
	case "go":
		err = u.read(ctx, "proxy.golang.org/"+p.Address+"/@v/list", words)
	case "github":
		err = u.read(ctx, githubAPI+"/repos/"+p.Address+"/releases?per_page=100", func(body []byte) error {
			var list []struct {
				Tag               string `json:"tag_name"`
				Draft, Prerelease bool
			}
			err := json.Unmarshal(body, &list)
			for _, release := range list {
				if !release.Draft && !release.Prerelease {
					versions = append(versions, release.Tag)
				}
			}
			return err
		})
	case "conda":
		err = u.read(ctx, "api.anaconda.org/package/conda-forge/"+p.Address, func(body []byte) error {
			return json.Unmarshal(body, &struct{ Versions *[]string }{&versions})
		})
	case "chart":
		err = u.read(ctx, path.Dir(p.Address)+"/index.yaml", func(body []byte) error {
			var index struct {
				Entries map[string][]struct{ Version string }
			}
			err := yaml.Unmarshal(body, &index)
			for _, chart := range index.Entries[path.Base(p.Address)] {
				versions = append(versions, chart.Version)
			}
			return err
		})
	case "folder":
		folder, prefix := path.Split(p.Address)
		err = u.read(ctx, folder, func(body []byte) error {
			for _, link := range regexp.MustCompile(`href="`+regexp.QuoteMeta(prefix)+`([^"]+)\.tgz"`).FindAllSubmatch(body, -1) {
				versions = append(versions, string(link[1]))
			}
			return nil
		})
	default:
		err = fmt.Errorf("there is no kind of source %q", p.Kind)
	}
	return versions, err
}

// read hands use what is published at HOST/PATH.
func (u upstream) read(ctx context.Context, address string, use func(body []byte) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address, nil)
	if err != nil {
		return err
	}
	if u.githubToken != "" && request.URL.Host == githubAPI {
		request.Header.Set("Authorization", "Bearer "+u.githubToken)
	}
	response, err := (&http.Client{Transport: u.transport}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", address, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	if err == nil {
		err = use(body)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	return nil
}
