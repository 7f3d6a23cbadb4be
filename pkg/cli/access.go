package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/fault"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/base/safefile"
	"github.com/dozekube/dozekube/pkg/internal/base/version"
	"github.com/dozekube/dozekube/pkg/internal/cluster"
	"github.com/dozekube/dozekube/pkg/internal/cluster/access"
)

func newUpdateContextCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "update-context",
		Short: i18n.T("Repair the kubeconfig context, and make it the current one"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			wasStale, err := access.UpdateContext(cmd.Context(), a.target())
			if err != nil {
				return err
			}
			if wasStale {
				a.ui.Info("The context was stale, and is repaired.")
			}
			if own, _ := kubeconfigOf(a.profileName); own != "" {
				a.ui.Success("Cluster %s is ready, and its kubeconfig is %s", a.profileName, own)
			} else {
				a.ui.Success("kubectl now uses %s.", a.profileName)
			}
			return nil
		},
	}
}

func newSSHKeyCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "ssh-key", Short: i18n.T("Print the path of the key that logs in to a node"), Args: noArgs}
	node := nodeFlag(a, cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, err := access.SSHKey(a.target(), *node)
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, path)
		}
		return err
	}
	return cmd
}

func newSSHHostCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "ssh-host", Short: i18n.T("Print a node's line for known_hosts"), Args: noArgs}
	node := nodeFlag(a, cmd)
	appendKnown := cmd.Flags().Bool("append-known", false, i18n.T("Add it to ~/.ssh/known_hosts instead"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		line, err := access.KnownHost(cmd.Context(), a.target(), *node)
		if err != nil {
			return err
		}
		if !*appendKnown {
			_, err = fmt.Fprintln(a.stdout, line)
			return err
		}
		dir, err := os.UserHomeDir()
		path := filepath.Join(dir, ".ssh", "known_hosts")
		if err == nil {
			err = addLine(path, line)
		}
		if err != nil {
			return fault.LocalFile.Wrap(err, "cannot write %s", path)
		}
		a.ui.Success("The node's key is in %s.", path)
		return nil
	}
	return cmd
}

// addLine adds a line to a file that does not have it yet.
func addLine(path, line string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for have := range strings.Lines(string(text)) {
		if strings.TrimSpace(have) == line {
			return nil
		}
	}
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return safefile.Rewrite(path, append(text, line+"\n"...))
}

func newUpdateCheckCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "update-check",
		Short: i18n.T("Print this version and the latest one"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			latest, err := cluster.LatestVersion(cmd.Context(), a.env())
			if err == nil { // Scripts read these lines, so they stay in English.
				_, err = fmt.Fprintf(a.stdout, "CurrentVersion: %s\nLatestVersion: %s\n", version.String(), latest)
			}
			return err
		},
	}
}
