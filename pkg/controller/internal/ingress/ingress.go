// Package ingress tells the user, by events, of all in an Ingress that Traefik does not serve. Traefik logs
// what it drops, so that is passed on from its log. What it ignores without a word is found here.
package ingress

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"slices"
	"time"

	"github.com/dozekube/dozekube/pkg/controller/internal/loop"
)

const group = "/apis/networking.k8s.io/v1"

type backend struct{ Resource *struct{} }

type route struct {
	Path, PathType string
	Backend        backend
}

type ingress struct {
	loop.Object
	Spec struct {
		IngressClassName string
		DefaultBackend   *backend
		Rules            []struct {
			Host string
			HTTP struct{ Paths []route }
		}
	}
}

type class struct {
	loop.Object
	Spec struct{ Controller string }
}

// provider is the part of Traefik that reads an Ingress. Each is named after its class.
type provider string

const (
	nginx   provider = "nginx"
	traefik provider = "traefik"
	// foreign is another controller, and nobody is a class that does not exist.
	foreign provider = "foreign"
	nobody  provider = "nobody"
)

// served is an Ingress that Traefik reads.
type served struct {
	*ingress
	provider provider
}

type controller struct {
	*loop.Loop
	nginxClass bool
	log        *traefikLog
}

// Command is the controller.
func Command(flags *flag.FlagSet) loop.Command {
	var c controller
	flags.BoolVar(&c.nginxClass, "nginx-class", false, "whether Traefik serves the class nginx")
	pattern := flags.String("log", "", "a pattern for the kubelet's links to Traefik's log")
	return func(ctx context.Context, l *loop.Loop) (err error) {
		c.Loop = l
		if c.log, err = followLog(*pattern, l.Wake); err != nil {
			return err
		}
		defer c.log.close()
		ingresses := loop.Watch[ingress](l, group+"/ingresses", "")
		classes := loop.Watch[class](l, group+"/ingressclasses", "")
		return l.Run(ctx, func(ctx context.Context) (any, error) { return c.reconcile(ctx, ingresses.All(), classes.All()) })
	}
}

type status struct{ Ingresses int }

func (c *controller) reconcile(ctx context.Context, ingresses []*ingress, classes []*class) (status, error) {
	var all []served
	for _, i := range ingresses {
		switch s := (served{i, c.providerOf(i, classes)}); s.provider {
		case nginx, traefik:
			all = append(all, s)
		case nobody:
			c.warn(ctx, i, "NotServed", "There is no IngressClass "+i.class()+", so the ingress addon does not serve this. See the classes with: kubectl get ingressclasses")
		case foreign:
		}
	}
	var errs []error
	for _, s := range all {
		if meta, change := s.Meta(), s.bufferingChange(); change != nil {
			errs = append(errs, c.API.Patch(ctx, group+"/namespaces/"+meta.Namespace+"/ingresses/"+meta.Name,
				loop.Fields{"metadata": loop.Fields{"resourceVersion": meta.ResourceVersion, "annotations": change}}))
		}
	}
	for i, messages := range ignored(all) {
		for _, message := range messages {
			c.warn(ctx, i, "Ignored", message)
		}
	}
	errs = append(errs, c.log.read())
	for i, message := range c.log.complaintsAbout(all, time.Now()) {
		c.warn(ctx, i, "NotServed", message)
	}
	return status{len(all)}, errors.Join(errs...)
}

// ignored says what Traefik passes over without a word.
func ignored(all []served) map[*ingress][]string {
	messages, taken := shadowedAliases(all), claims{}
	for _, s := range all {
		messages[s.ingress] = slices.Concat(messages[s.ingress], s.ignoredAnnotations(), s.ignoredFields(), taken.conflicts(s))
	}
	return messages
}

func (c *controller) warn(ctx context.Context, i *ingress, reason, message string) {
	c.Record(ctx, loop.Kind{APIVersion: "networking.k8s.io/v1", Name: "Ingress"}, i.Object, loop.Event{Warning: true, Reason: reason, Message: message})
}

func (i *ingress) class() string {
	return cmp.Or(i.Spec.IngressClassName, i.Metadata.Annotations["kubernetes.io/ingress.class"])
}

func (c *controller) providerOf(i *ingress, classes []*class) provider {
	name := i.class()
	at := slices.IndexFunc(classes, func(c *class) bool { return c.Metadata.Name == name })
	switch {
	case c.nginxClass && (name == "" || name == string(nginx)):
		return nginx
	case name == "" || name == string(traefik):
		return traefik
	case at < 0:
		return nobody
	case i.Spec.IngressClassName == "":
		return foreign // Only the field leads to a class of another name.
	case c.nginxClass && classes[at].Spec.Controller == "k8s.io/ingress-nginx":
		return nginx
	case !c.nginxClass && classes[at].Spec.Controller == "traefik.io/ingress-controller":
		return traefik
	}
	return foreign
}
