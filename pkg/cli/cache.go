package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/cluster/images"
	"github.com/dozekube/dozekube/pkg/internal/host/imagecache"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

func newCacheCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: i18n.T("Keep images for every cluster, also for those made later")}
	cmd.AddCommand(newCacheAddCmd(a), newCacheListCmd(a), newCacheDeleteCmd(a), newCacheReloadCmd(a))
	return cmd
}

func newCacheAddCmd(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "add NAME...",
		Short:             i18n.T("Keep images, and load them into the cluster if it runs"),
		Args:              minArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.cacheImages(cmd.Context(), args, all, false) },
	}
	cmd.Flags().BoolVar(&all, "all", false, i18n.T("Load them into every cluster that runs"))
	return cmd
}

func newCacheReloadCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: i18n.T("Fetch the cached images anew, and load them into every cluster that runs"),
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			names, err := a.cachedImages()
			if len(names) == 0 {
				return err
			}
			return a.cacheImages(cmd.Context(), names, true, true)
		},
	}
}

func (a *app) cacheImages(ctx context.Context, names []string, everywhere, again bool) error {
	profiles := []string{a.profileName}
	if everywhere {
		all, err := profile.List(a.dirs)
		if err != nil {
			return err
		} else if len(all) > 0 {
			profiles = all
		}
	}
	if err := a.eachProfile(profiles, func(string) error { return images.Cache(ctx, a.target(), names, again) }); err != nil {
		return err
	}
	a.ui.Success("Cached %s.", strings.Join(names, ", "))
	return nil
}

func (a *app) cachedImages() (names []string, err error) {
	entries, err := imagecache.List(a.dirs)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}

func newCacheListCmd(a *app) *cobra.Command {
	type fields struct{ CacheImage string }
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: i18n.T("List the cached images"), Args: noArgs}
	format := cmd.Flags().String("format", "", i18n.T("Go template for each image, such as {{.CacheImage}}"))
	cmd.RunE = func(*cobra.Command, []string) error {
		fill, err := parseFormat[fields](cmp.Or(*format, "{{.CacheImage}}\n"))
		if err != nil {
			return err
		}
		names, err := a.cachedImages()
		for _, name := range names {
			fmt.Fprint(a.stdout, fill(fields{name}))
		}
		return err
	}
	return cmd
}

func newCacheDeleteCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "delete NAME...",
		Aliases:           []string{"rm"},
		Short:             i18n.T("Forget cached images. The nodes keep theirs"),
		Args:              minArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			err := imagecache.Remove(a.dirs, args)
			if err == nil {
				a.ui.Success("Removed %s.", strings.Join(args, ", "))
			}
			return err
		},
	}
}
