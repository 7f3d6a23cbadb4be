//go:build ignore

// This program takes Headlamp's place in tests. Like Headlamp, it serves a page,
// and passes /clusters/main on to the API with its caller's token. dashboard.sh builds it.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	os.Setenv("SSL_CERT_FILE", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
	api := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: "kubernetes.default.svc"})
	http.Handle("/clusters/main/", http.StripPrefix("/clusters/main", api))
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "a substitute dashboard") })
	log.Fatal(http.ListenAndServe(":4466", nil))
}
