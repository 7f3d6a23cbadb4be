package cli

import (
	"github.com/spf13/cobra"

	"github.com/dozekube/dozekube/pkg/internal/base/i18n"
	"github.com/dozekube/dozekube/pkg/internal/state/spec"
)

const networkFlag = "network"

// These flags are about one cluster, so they have no saved default.
const (
	contextNameFlag = "context-name"
	nodePrefixFlag  = "node-prefix"
	apiHostPortFlag = "apiserver-host-port"
)

// addNameFlags gives start the flags for the names and the port by which other programs find a cluster.
func addNameFlags(cmd *cobra.Command) {
	add := func(name, usage string) {
		cmd.Flags().String(name, "", usage)
		_ = cmd.Flags().SetAnnotation(name, furtherFlag, nil)
	}
	add(contextNameFlag, i18n.T("Name of the cluster's context (default: the profile's name)"))
	add(nodePrefixFlag, i18n.T("Name the nodes PREFIX-control-plane, PREFIX-worker, PREFIX-worker2 and so on"))
	add(networkFlag, i18n.T("The engine's network to share with other containers, which is made if it is missing"))
	add(apiHostPortFlag, i18n.T("Port of this machine on which to publish the API server (default: a free one)"))
}

func readNameFlags(r *settingReader, request *spec.Start) {
	request.Names = spec.Names{Context: readSetting(r, contextNameFlag, spec.ParseContextName), NodePrefix: readSetting(r, nodePrefixFlag, spec.ParseNodePrefix)}
	request.SharedNetwork = readSetting(r, networkFlag, spec.ParseNetworkName)
	request.Tuning.APIHostPort = readSetting(r, apiHostPortFlag, spec.ParseHostPort)
}
