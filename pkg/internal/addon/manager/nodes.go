package manager

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/kube"
	"github.com/dozekube/dozekube/pkg/internal/node/fileset"
	"github.com/dozekube/dozekube/pkg/internal/node/remote"
	"github.com/dozekube/dozekube/pkg/internal/node/systemd"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

const (
	// settleTime is how long a unit with no status command has to stay up to count as working.
	settleTime = time.Second
	// crashLimit is how many restarts by systemd show that waiting will not help.
	crashLimit = 3
	// journalTimeout bounds the reading of a failed unit's last words.
	journalTimeout = 10 * time.Second
)

// daemon is an addon's units on one node, just after they were synced.
type daemon struct {
	node *node
	// units are the addon's own, and restarted may include others.
	units, restarted []string
	// earlierRestarts are those from before the change, which say nothing about it.
	earlierRestarts map[string]int
	// status is the first output of the status command.
	status []byte
}

// syncNodes returns one daemon for each reachable node.
func (j *job) syncNodes(ctx context.Context) ([]daemon, error) {
	daemons := make([]daemon, len(j.nodes))
	return daemons, j.eachNode(func(i int, n *node) error {
		set := j.sets[n.Name]
		daemons[i] = daemon{node: n, units: set.Units}
		if j.APIAccess && j.RunsOn(n.Role) {
			group := "dozekube:addon:" + j.Name
			kubeconfig, err := j.cluster.Identity(n.Node, group+":"+n.Name, group)
			if err != nil {
				return err
			}
			set.Files = append(slices.Clip(set.Files), fileset.File{Path: kubeconfigPath(j.Name), Data: kubeconfig, Secret: true, Restart: set.Units})
		}
		if j.hasStatus(n) {
			set.Then = remote.Quote(j.Status.Command...) + " </dev/null 2>/dev/null || :"
		}
		if j.starting && len(set.Files) == 0 && set.Then == "" && !slices.Contains(n.sets, set.Name) {
			return nil
		}
		result, err := fileset.Sync(ctx, n.conn, set)
		daemons[i].restarted, daemons[i].earlierRestarts, daemons[i].status = result.Restarted, result.EarlierRestarts, result.Output
		if _, failed := errors.AsType[*remote.ExitError](err); failed || (err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)) {
			return cmp.Or(blame(ctx, n, sortedSet(set.Units, result.Restarted)), err)
		}
		return err
	})
}

// blame finds the unit that failed or hung, since systemctl's own message says no more than where to look.
func blame(ctx context.Context, n *node, names []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalTimeout)
	defer cancel()
	units, _ := systemd.Show(ctx, n.conn, names...)
	if i := slices.IndexFunc(units, systemd.Unit.Broken); i >= 0 {
		return unitFailure(ctx, n, units[i])
	}
	for _, u := range units {
		if u.Changing() {
			return fault.AddonFailed.New("%s is not ready (%s)", u.Name, u.ActiveState)
		}
	}
	return nil
}

func (j *job) hasStatus(n *node) bool { return j.Status != nil && j.RunsOn(n.Role) }

// awaitDaemon returns when the addon's daemon reports the settings it was given
// or, if it has no way to, when its units have stayed up for a moment.
func (j *job) awaitDaemon(ctx context.Context, d daemon) error {
	if err := j.awaitOthers(ctx, d); err != nil {
		return err
	}
	units := d.units
	if !j.hasStatus(d.node) {
		if len(d.restarted) == 0 || len(units) == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(settleTime):
		}
		return d.check(ctx, units, 1)
	}
	if matchStatus(j.Addon, j.values, d.status) == nil {
		return nil
	}
	return d.retryUnlessBroken(ctx, units, func(ctx context.Context) error {
		out, err := remote.Output(ctx, d.node.conn, remote.Quote(j.Status.Command...))
		if err != nil {
			return fault.AddonFailed.Wrap(err, "its status command failed")
		}
		return matchStatus(j.Addon, j.values, out)
	})
}

// awaitOthers returns when the node serves again, if the addon has restarted a
// unit that is not its own, such as the kubelet or the runtime.
func (r *run) awaitOthers(ctx context.Context, d daemon) error {
	others := slices.DeleteFunc(slices.Clone(d.restarted), func(unit string) bool { return slices.Contains(d.units, unit) })
	if len(others) == 0 {
		return nil
	}
	k, err := r.cluster.Kube()
	if err != nil {
		return err
	}
	return d.retryUnlessBroken(ctx, others, func(ctx context.Context) error {
		if _, err := k.Get(ctx, "/api/v1/nodes/"+d.node.Name+"/proxy/healthz"); err != nil {
			return fault.AddonFailed.Wrap(err, "%s is not ready", "Node "+d.node.Name)
		}
		return nil
	})
}

// retryUnlessBroken is kube.Retry, cut short if one of the units keeps crashing.
func (d daemon) retryUnlessBroken(ctx context.Context, units []string, try func(context.Context) error) error {
	return kube.Retry(ctx, func(ctx context.Context) error {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if failure := d.check(ctx, units, crashLimit); failure != nil && ctx.Err() == nil {
			return kube.Permanent(failure)
		}
		return err
	})
}

// matchStatus compares the output of an addon's status command with its settings.
func matchStatus(a *addon.Addon, values map[string]profile.Value, output []byte) error {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(output))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil || fields == nil {
		return fault.AddonFailed.New("its status command does not print a JSON object")
	}
	for _, name := range slices.Sorted(maps.Keys(a.Status.Match)) {
		setting, err := a.Setting(name)
		if err != nil {
			return err
		}
		field, reported := fields[a.Status.Match[name]]
		got := valueOf(field)
		if canonical, err := setting.Check(got); err == nil {
			got = canonical
		}
		if want := values[name]; !reported || !sameValue(got, want) {
			return fault.AddonFailed.New("it reports %s as %q, not %q", name, a.Show(nil, setting, got), a.Show(nil, setting, want))
		}
	}
	return nil
}

func valueOf(field any) profile.Value {
	switch field := field.(type) {
	case nil:
		return profile.Value{}
	case []any:
		list := make([]string, len(field))
		for i, item := range field {
			list[i] = fmt.Sprint(item)
		}
		return profile.Value{List: list}
	}
	return profile.Value{Text: fmt.Sprint(field)}
}

// check fails for a unit that has given up, or has crashed that many times since the change.
func (d daemon) check(ctx context.Context, names []string, crashes int) error {
	n := d.node
	units, err := systemd.Show(ctx, n.conn, names...)
	for _, u := range units {
		restarts := u.Restarts - d.earlierRestarts[u.Name]
		if u.Broken() {
			restarts++
		}
		if restarts >= crashes || u.Failed() {
			return unitFailure(ctx, n, u)
		}
	}
	return err
}

// unitFailure adds what the unit last logged.
func unitFailure(ctx context.Context, n *node, u systemd.Unit) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalTimeout)
	defer cancel()
	out, _ := remote.Output(ctx, n.conn, "journalctl -q -b -o cat -n 5 -u "+remote.Quote(u.Name))
	log := strings.TrimSpace(string(out))
	if log == "" {
		log = u.Result
	}
	return fault.AddonFailed.Wrap(errors.New("\n  "+strings.ReplaceAll(log, "\n", "\n  ")), "%s failed", u.Name)
}
