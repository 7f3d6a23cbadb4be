// The applications that the twin test runs, one for each first argument. It is built
// by hack/stand-ins/shop.sh, and leaves client-go's defaults alone.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const period = 5 * time.Second

var (
	ctx       = context.Background()
	namespace = os.Getenv("NAMESPACE")
	queue     = "redis." + namespace + ":6379"
)

func main() {
	switch role := os.Args[1]; role {
	case "gateway":
		gateway()
	case "outside":
		log.Fatal(http.ListenAndServe(":9000", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	case "web":
		web()
	case "poller":
		watch("configmaps", &corev1.ConfigMap{})
		poll(role)
	case "blocker":
		watch("configmaps", &corev1.ConfigMap{})
		for {
			finish(role, redis(queue, "BLPOP", "jobs:"+role, "0"))
		}
	case "leader":
		watch("pods", &corev1.Pod{})
		lead(func() { poll(role) })
	case "caller":
		watch("configmaps", &corev1.ConfigMap{})
		for range time.Tick(period) {
			if response, err := http.Get("http://" + os.Getenv("NODE") + ":9000"); err == nil {
				response.Body.Close()
				fmt.Println(time.Now().UnixMilli())
			}
		}
	case "cron":
		redis(queue, "RPUSH", "runs", fmt.Sprint(time.Now().UnixMilli()))
	}
}

func client() *kubernetes.Clientset {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	return kubernetes.NewForConfigOrDie(config)
}

// watch follows a kind of object, as a reloader of settings does.
func watch(resource string, object runtime.Object) {
	source := cache.NewListWatchFromClient(client().CoreV1().RESTClient(), resource, namespace, fields.Everything())
	go cache.NewSharedInformer(source, object, 0).RunWithContext(ctx)
}

func lead(work func()) {
	name, _ := os.Hostname()
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: "leader"}, Client: client().CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: name},
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { work() }, OnStoppedLeading: func() { log.Fatal("lost the lease") }},
	})
}

func poll(role string) {
	for ; ; time.Sleep(period) {
		for finish(role, redis(queue, "LPOP", "jobs:"+role)) {
		}
	}
}

// finish records how many milliseconds a job has waited. A job is the time at which it was queued.
func finish(role string, reply []string) bool {
	if len(reply) == 0 {
		time.Sleep(100 * time.Millisecond)
		return false
	}
	queued, _ := strconv.ParseInt(reply[len(reply)-1], 10, 64)
	redis(queue, "RPUSH", "done:"+role, fmt.Sprint(time.Now().UnixMilli()-queued))
	return true
}

// redis returns the strings of one command's reply.
func redis(address string, command ...string) (reply []string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		log.Print(err)
		return nil
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s\r\nQUIT\r\n", strings.Join(command, " "))
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "$") && lines.Text() != "$-1" && lines.Scan() {
			reply = append(reply, lines.Text())
		}
	}
	return reply
}

func web() {
	api, started := client(), time.Now().UnixNano()
	var hangs atomic.Bool
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		for hangs.Load() {
			time.Sleep(time.Hour)
		}
		fmt.Fprint(w, started)
	})
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "shop_started", started) })
	http.HandleFunc("/pods", func(w http.ResponseWriter, r *http.Request) {
		pods, err := api.CoreV1().Pods(namespace).List(r.Context(), metav1.ListOptions{LabelSelector: "app=" + r.FormValue("app"), FieldSelector: "status.phase=Running"})
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, len(pods.Items))
	})
	http.Handle("/clock", websocket.Server{Handler: func(conn *websocket.Conn) {
		for websocket.Message.Send(conn, "tick") == nil {
			time.Sleep(time.Second)
		}
	}})
	http.HandleFunc("/hang", func(http.ResponseWriter, *http.Request) { hangs.Store(true) })
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { time.AfterFunc(100*time.Millisecond, func() { os.Exit(1) }) })
	http.HandleFunc("/burn", func(http.ResponseWriter, *http.Request) {
		go func() {
			for end := time.Now().Add(5 * time.Minute); time.Now().Before(end); {
			}
		}()
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}

// gateway lets a test reach every application through one port, with no call to the API.
func gateway() {
	http.HandleFunc("/redis/{namespace}/{command...}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.Join(redis("redis."+r.PathValue("namespace")+":6379", strings.Split(r.PathValue("command"), "/")...), " "))
	})
	http.Handle("/service/{host}/{path...}", &httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: "http", Host: p.In.PathValue("host") + ":8080", Path: "/" + p.In.PathValue("path"), RawQuery: p.In.URL.RawQuery}
		},
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}
