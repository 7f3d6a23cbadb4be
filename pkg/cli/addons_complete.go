package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/addon"
	"github.com/dozekube/dozekube/pkg/internal/addon/manager"
	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/profile"
)

// completeAddons offers the addons that are not named yet. It also continues a list such as "a,b".
func (a *app) completeAddons(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return a.offerAddons(cmd, args, typed, nil)
}

func (a *app) completeEnabledAddons(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	cat := a.completionCatalog(cmd)
	p, err := profile.Load(a.dirs, a.profileName)
	if err != nil {
		p = &profile.Profile{}
	}
	return a.offerAddons(cmd, args, typed, func(candidate *addon.Addon) bool {
		state, _ := manager.StateOf(cat, p, candidate.Name)
		return state != manager.Disabled
	})
}

// completeOneAddon is for a command with a single argument. fits may be nil.
func (a *app) completeOneAddon(fits func(*addon.Addon) bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.offerAddons(cmd, nil, typed, fits)
	}
}

// completionCatalog resolves the global flags again, since cobra parses the line's own flags only after the first time.
func (a *app) completionCatalog(cmd *cobra.Command) *addon.Catalog {
	_ = a.resolveGlobals(cmd)
	return a.target().Catalog()
}

func (a *app) offerAddons(cmd *cobra.Command, args []string, typed string, fits func(*addon.Addon) bool) ([]cobra.Completion, cobra.ShellCompDirective) {
	done := typed[:strings.LastIndexByte(typed, ',')+1]
	named := addonNames(append(slices.Clone(args), done))
	var offers []cobra.Completion
	for _, candidate := range a.completionCatalog(cmd).All() {
		if strings.HasPrefix(done+candidate.Name, typed) && !slices.Contains(named, candidate.Name) && (fits == nil || fits(candidate)) {
			offers = append(offers, cobra.CompletionWithDesc(done+candidate.Name, i18n.Lookup(candidate.Description)))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) namedAddons(cmd *cobra.Command, args []string) []*addon.Addon {
	names := addonNames(args)
	return slices.DeleteFunc(a.completionCatalog(cmd).All(), func(candidate *addon.Addon) bool { return !slices.Contains(names, candidate.Name) })
}

// completeAddonSettings offers "KEY=", and after it the values of an enum or a bool.
func (a *app) completeAddonSettings(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	directive := cobra.ShellCompDirectiveNoFileComp
	key, _, hasKey := strings.Cut(typed, "=")
	if !hasKey {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	var offers []cobra.Completion
	for _, named := range a.namedAddons(cmd, args) {
		for _, s := range named.Settings {
			choices := s.Values
			if s.Type == addon.TypeBool {
				choices = []string{"true", "false"}
			}
			if !hasKey && strings.HasPrefix(s.Name, key) {
				offers = append(offers, cobra.CompletionWithDesc(s.Name+"=", i18n.Lookup(s.Description)))
			}
			for _, choice := range choices {
				if hasKey && strings.HasPrefix(s.Name+"="+choice, typed) {
					offers = append(offers, s.Name+"="+choice)
				}
			}
		}
	}
	return offers, directive
}

func (a *app) completeAddonImages(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var offers []cobra.Completion
	for _, named := range a.namedAddons(cmd, args) {
		for _, key := range slices.Sorted(maps.Keys(named.Images)) {
			if strings.HasPrefix(key, typed) {
				offers = append(offers, cobra.CompletionWithDesc(key+"=", named.Images[key]))
			}
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
