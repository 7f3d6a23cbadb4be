//go:build ignore

// This program starts the part of cert-manager that its first argument names.
// cert_manager.sh builds it.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	apiregistration "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/cert-manager/cert-manager/internal/webhook"
	certmanager "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/controller"
	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/ingresses"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/ca"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/revisionmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/clusterissuers"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
	"github.com/cert-manager/cert-manager/pkg/util/cmapichecker"
	"github.com/cert-manager/cert-manager/pkg/webhook/options"
)

func main() {
	ctrl.SetLogger(klog.Background())
	flags := pflag.NewFlagSet(os.Args[1], pflag.ExitOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	run := map[string]func(context.Context, *pflag.FlagSet) error{
		"controller": runControllers, "webhook": runWebhook, "cainjector": runInjector, "startupapicheck": awaitAPI,
	}[os.Args[1]]
	ctx := ctrl.SetupSignalHandler()
	if err := run(ctx, flags); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func runControllers(ctx context.Context, flags *pflag.FlagSet) error {
	var o controller.ContextOptions
	flags.StringVar(&o.ClusterResourceNamespace, "cluster-resource-namespace", "kube-system", "")
	flags.StringVar(&o.DefaultIssuerName, "default-issuer-name", "", "")
	flags.StringVar(&o.DefaultIssuerKind, "default-issuer-kind", "Issuer", "")
	flags.StringVar(&o.DefaultIssuerGroup, "default-issuer-group", "cert-manager.io", "")
	_ = flags.Parse(os.Args[2:])
	o.DefaultAutoCertificateAnnotations = []string{"kubernetes.io/tls-acme"}
	o.CertificateRequestMinimumBackoffDuration, o.CertificateRequestMaximumBackoffDuration = time.Hour, 32*time.Hour

	go func() {
		log.Fatal(http.ListenAndServe(":9403", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}()
	group, ctx := errgroup.WithContext(ctx)
	factory := must(controller.NewContextFactory(ctx, o))
	for _, construct := range controller.Known() {
		c := must(construct(factory))
		group.Go(func() error { return c.Run(2, ctx) })
	}
	shared := must(factory.Build())
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	return group.Wait()
}

func runWebhook(ctx context.Context, flags *pflag.FlagSet) error {
	config := must(options.NewWebhookConfiguration())
	options.AddConfigFlags(flags, config)
	_ = flags.Parse(os.Args[2:])
	return must(webhook.NewCertManagerWebhookServer(klog.Background(), *config)).Run(ctx)
}

func runInjector(ctx context.Context, flags *pflag.FlagSet) error {
	namespace := flags.String("leader-election-namespace", "kube-system", "")
	elect := flags.Bool("leader-elect", true, "")
	_ = flags.Parse(os.Args[2:])
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(builtin.AddToScheme, certmanager.AddToScheme, apiextensions.AddToScheme, apiregistration.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	config := ctrl.GetConfigOrDie()
	config.UserAgent = "cert-manager-cainjector" // It names the field manager.
	manager := must(ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, LeaderElection: *elect, LeaderElectionNamespace: *namespace,
		LeaderElectionID: "cert-manager-cainjector-leader-election", LeaderElectionReleaseOnCancel: true,
	}))
	err := cainjector.RegisterAllInjectors(ctx, manager, cainjector.SetupOptions{
		EnableCertificatesDataSource: true,
		EnabledReconcilersFor: map[string]bool{
			cainjector.MutatingWebhookConfigurationName: true, cainjector.ValidatingWebhookConfigurationName: true,
			cainjector.APIServiceName: true, cainjector.CustomResourceDefinitionName: true,
		},
	})
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}

func awaitAPI(ctx context.Context, flags *pflag.FlagSet) error {
	limit := flags.Duration("wait", time.Minute, "")
	_ = flags.Parse(os.Args[2:])
	checker := must(cmapichecker.New(ctrl.GetConfigOrDie(), os.Getenv("POD_NAMESPACE")))
	return wait.PollUntilContextTimeout(ctx, time.Second, *limit, true, func(ctx context.Context) (bool, error) {
		err := checker.Check(ctx)
		log.Println("API check:", err)
		return err == nil, nil
	})
}
