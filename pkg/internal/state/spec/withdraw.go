package spec

import "slices"

// Withdraw asks for the default of each of these flags that nothing gives a value for this run.
// They are the ones that a cluster file used to set.
func (t *Tuning) Withdraw(flags []string) {
	withdraw(flags, &t.APIPort)
	withdraw(flags, &t.ListenAddress)
	withdraw(flags, &t.ImageRepository)
	withdraw(flags, &t.APIServerIPs, &t.APIServerNames, &t.ExtraConfig, &t.FeatureGates, &t.InsecureRegistries, &t.RegistryMirrors)
}

func withdraw[T any](flags []string, settings ...*Given[T]) {
	for _, given := range settings {
		if !given.Source.Explicit() && slices.Contains(flags, given.Name) {
			given.Source = FromFile // The value is the built-in or the saved default, as for a new cluster.
		}
	}
}
