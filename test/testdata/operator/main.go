// The operator that the tests of auto-pause run. It is built by
// hack/stand-ins/operator.sh, and leaves controller-runtime's defaults alone.
//
// For each Widget it keeps a ConfigMap of the same name with spec.text, and then
// copies the text to status.text. Its webhook refuses the text "forbidden".
package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	namespace = "widgets"
	name      = "operator"
	// resync is how often every Widget's status is written again, changed or not.
	resync = 3 * time.Second
)

func main() {
	ctrllog.SetLogger(klog.Background())
	if err := run(signals.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	cluster := config.GetConfigOrDie()
	direct, err := client.New(cluster, client.Options{})
	if err != nil {
		return err
	}
	pair, err := sharedCertificate(ctx, direct)
	if err != nil {
		return err
	}
	m, err := manager.New(cluster, manager.Options{
		LeaderElection: true, LeaderElectionID: name, HealthProbeBindAddress: ":8081",
		WebhookServer: webhook.NewServer(webhook.Options{TLSOpts: []func(*tls.Config){func(c *tls.Config) {
			c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }
		}}}),
	})
	if err != nil {
		return err
	}
	m.GetWebhookServer().Register("/validate", &webhook.Admission{Handler: admission.HandlerFunc(validate)})
	if err := m.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := m.AddReadyzCheck("webhook", m.GetWebhookServer().StartedChecker()); err != nil {
		return err
	}
	if err := m.AddMetricsServerExtraHandler("/hello", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })); err != nil {
		return err
	}
	if err := builder.ControllerManagedBy(m).For(newWidget()).Owns(&corev1.ConfigMap{}).Complete(reconciler{m.GetClient()}); err != nil {
		return err
	}
	return m.Start(ctx)
}

// sharedCertificate returns the certificate of whichever replica came first, and has the API server trust it.
func sharedCertificate(ctx context.Context, c client.Client) (tls.Certificate, error) {
	crt, key, err := cert.GenerateSelfSignedCertKey(name+"."+namespace+".svc", nil, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{"crt": crt, "key": key}}
	if err = c.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		err = c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": secret.Data["crt"]}})
	if err != nil {
		return tls.Certificate{}, err
	}
	hook := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}}
	hook.SetName(namespace)
	if err := c.Patch(ctx, hook, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(secret.Data["crt"], secret.Data["key"])
}

func newWidget() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.test/v1", "kind": "Widget"}}
}

func validate(_ context.Context, request admission.Request) admission.Response {
	var widget struct{ Spec struct{ Text string } }
	if err := json.Unmarshal(request.Object.Raw, &widget); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if widget.Spec.Text == "forbidden" {
		return admission.Denied("that text is forbidden")
	}
	return admission.Allowed("")
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	widget := newWidget()
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	text, _, _ := unstructured.NestedString(widget.Object, "spec", "text")
	if done, _, _ := unstructured.NestedString(widget.Object, "status", "text"); done != text {
		// spec.computeSeconds and spec.waitSeconds make a change take long, with no call to the API.
		compute, _, _ := unstructured.NestedInt64(widget.Object, "spec", "computeSeconds")
		for sum, end := [32]byte{}, time.Now().Add(time.Duration(compute)*time.Second); time.Now().Before(end); {
			sum = sha256.Sum256(sum[:])
		}
		wait, _, _ := unstructured.NestedInt64(widget.Object, "spec", "waitSeconds")
		time.Sleep(time.Duration(wait) * time.Second)
	}
	owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	if _, err := controllerutil.CreateOrUpdate(ctx, r, owned, func() error {
		owned.Data = map[string]string{"text": text}
		return controllerutil.SetControllerReference(widget, owned, r.Scheme())
	}); err != nil {
		return reconcile.Result{}, err
	}
	widget.Object["status"] = map[string]any{"text": text}
	return reconcile.Result{RequeueAfter: resync}, r.Status().Update(ctx, widget)
}
