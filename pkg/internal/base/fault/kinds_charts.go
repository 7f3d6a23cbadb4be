package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// ChartFetch is a Helm chart that could not be downloaded.
var ChartFetch = Kind{"CHART_FETCH_FAILED", ExitDownload, i18n.Mark("Check the address and the version. For a private chart, log in first with helm repo add, helm registry login or docker login.")}
