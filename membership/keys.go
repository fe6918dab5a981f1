package membership

import (
	"bytes"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
)

// SetSecret replaces the Config's, if that had one. Calls must not overlap.
func (c *Cluster) SetSecret(secret *peer.Secret) {
	// No call can fail: each key has the right size, and the first is not removed.
	keys := secret.GossipKeys()
	for _, key := range keys {
		_ = c.keyring.AddKey(key)
	}
	// memberlist reads its list without a lock, and removes any key but the last in place.
	for _, key := range slices.Backward(keys) {
		_ = c.keyring.UseKey(key)
	}
	for _, old := range slices.Backward(c.keyring.GetKeys()) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, old) }) {
			_ = c.keyring.RemoveKey(old)
		}
	}
}
