package host

import (
	"cmp"
	"net"
	"net/netip"
)

// Address is one address of a network interface, with the length of its prefix.
type Address struct {
	Interface string
	netip.Prefix
}

// Addresses lists this machine's.
func Addresses() (all []Address, _ error) {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		addresses, failed := i.Addrs()
		err = cmp.Or(err, failed)
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				all = append(all, Address{i.Name, prefix})
			}
		}
	}
	return all, err
}
