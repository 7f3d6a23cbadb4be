package trust

import (
	"encoding/pem"
	"unsafe"

	"golang.org/x/sys/windows"
)

// systemAuthorities are for a fetch that reaches public servers too. Windows has those that it has needed so far.
func systemAuthorities() (all []byte) {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr("ROOT"))
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CertCloseStore(store, 0) }()
	for c, err := windows.CertEnumCertificatesInStore(store, nil); err == nil; c, err = windows.CertEnumCertificatesInStore(store, c) {
		all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: unsafe.Slice(c.EncodedCert, c.Length)})...)
	}
	return all
}
