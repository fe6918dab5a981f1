package membership

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// listenTime is how long each founder listens for an existing cluster, whose
	// members try it every contactInterval.
	listenTime     = 3 * time.Second
	settleInterval = 20 * time.Millisecond
)

func digest(locators []string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(locators)), ",")))
	return hex.EncodeToString(sum[:6])
}

// settle returns once this member has a cluster with a leader, by hearing of
// one or founding it. Only until then can a refusal end it.
func (c *Cluster) settle(ctx context.Context) error {
	for c.config.Consensus.Leader() == "" {
		own, others := c.view.snapshot()
		if err := c.refusal(own, others); err != nil {
			return fmt.Errorf("refused by the cluster: %w", err)
		}
		if own.Cluster == "" {
			if err := c.findCluster(ctx, own, others); err != nil {
				return err
			}
		}
		if !wait.Sleep(ctx, settleInterval) {
			return ctx.Err()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.led = true
	return nil
}

// refusal is a locator's no, unless our own cluster is there all the same.
func (c *Cluster) refusal(own metadata, others map[string]metadata) error {
	if own.Cluster != "" && time.Since(c.started) < listenTime {
		return nil
	}
	return c.locatorsRefusal(others)
}

// askBeforeLeadingAlone has a sole voter try its locators once. It would elect
// itself before any refusal came, and then grant the same locks as the cluster
// that has taken its place.
func (c *Cluster) askBeforeLeadingAlone() error {
	voters := c.voters()
	if len(voters) != 1 || voters[0].ID != c.id {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), listenTime)
	defer cancel()
	c.contact(ctx, c.config.Locators)
	for ctx.Err() == nil && slices.ContainsFunc(c.config.Locators, func(address string) bool { return c.lastContact(address).busy }) {
		time.Sleep(settleInterval)
	}
	_, others := c.view.snapshot()
	return c.locatorsRefusal(others)
}

func (c *Cluster) locatorsRefusal(others map[string]metadata) error {
	for _, other := range others {
		if other.Cluster != "" {
			return nil
		}
	}
	for _, address := range c.config.Locators {
		if last := c.lastContact(address); last.refused {
			return last.err
		}
	}
	return nil
}

func (c *Cluster) findCluster(ctx context.Context, own metadata, others map[string]metadata) error {
	for _, other := range others {
		if other.Cluster != "" {
			if err := c.askForAdmission(ctx, others); err != nil {
				return fmt.Errorf("refused by the cluster: %w", err)
			}
			return c.enter(ctx, others, c.config.Consensus.Adopt(other.Cluster))
		}
	}
	founders := slices.Sorted(slices.Values(c.config.Locators))
	own.Listened = time.Since(c.started) >= listenTime
	silent := map[string]error{}
	for i, address := range founders {
		if last := c.lastContact(address); last.err != nil {
			silent[address] = last.err
		} else if last.self {
			own.Founds |= 1 << i
		}
	}
	if c.config.FoundAlone {
		founders, own.Founds = []string{"this member"}, 1
	}
	c.announce(func(metadata *metadata) { metadata.Founds, metadata.Listened = own.Founds, own.Listened })
	obstacle := foundingObstacle(founders, silent, own, others)
	c.mu.Lock()
	c.founding = obstacle
	c.mu.Unlock()
	if obstacle != "" {
		return nil
	}
	err := c.enter(ctx, others, c.config.Consensus.Found())
	if err == nil {
		c.config.Log.Info("founded a cluster", "id", c.config.Consensus.Identity().Cluster)
	}
	return err
}

// askForAdmission finds a refusal of this member's account, of which it would
// otherwise never hear: the leader would merely not call.
func (c *Cluster) askForAdmission(ctx context.Context, others map[string]metadata) error {
	ctx, cancel := context.WithTimeout(ctx, listenTime)
	defer cancel()
	for _, other := range others {
		if other.Cluster == "" {
			continue
		}
		if err := c.config.Net.Greet(ctx, other.ID); err != nil {
			return err
		}
	}
	return nil
}

// enter tells everyone at once that this member now has a cluster, unless
// storing that has failed.
func (c *Cluster) enter(ctx context.Context, others map[string]metadata, failure error) error {
	if failure != nil {
		return failure
	}
	c.announce(func(metadata *metadata) { metadata.Cluster = c.config.Consensus.Identity().Cluster })
	var addresses []string
	for _, other := range others {
		addresses = append(addresses, other.gossip)
	}
	c.contact(ctx, addresses)
	return nil
}

// foundingObstacle says what keeps own from founding a cluster now, as a phrase
// to follow "waiting for". Nobody in own or others has a cluster. The first of
// the sorted founders does it, for all.
func foundingObstacle(founders []string, silent map[string]error, own metadata, others map[string]metadata) string {
	var unheard []string
	for _, address := range founders {
		if err := silent[address]; err != nil {
			unheard = append(unheard, fmt.Sprintf("%s (%v)", address, err))
		}
	}
	switch {
	case len(unheard) > 0 && own.Founds == 0:
		return "a cluster; no answer from " + strings.Join(unheard, ", ")
	case len(unheard) > 0:
		return "all founders to answer: " + strings.Join(unheard, ", ")
	case own.Founds == 0:
		return "the locators to found a cluster"
	}
	covered, listened := own.Founds, own.Listened
	for _, other := range others {
		if other.Founds == 0 {
			continue
		}
		if other.List != own.List {
			return fmt.Sprintf("founder %s to have the same --locators as this member: %s", other.Name, strings.Join(founders, ","))
		}
		if other.Founds&covered != 0 {
			return fmt.Sprintf("each entry of --locators to name one member; %s shares one with another", other.Name)
		}
		covered, listened = covered|other.Founds, listened && other.Listened
	}
	for i, address := range founders {
		if covered&(1<<i) == 0 {
			return fmt.Sprintf("founder %s to find itself in its own --locators", address)
		}
	}
	if !listened || own.Founds&1 == 0 {
		return "the founders to make sure that there is no cluster yet"
	}
	return ""
}
