package arm

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Member is an instance of a real scale set.
type Member struct {
	ID, ComputerName, Zone string
	// Image is what its disk has.
	Image     Reference
	DataDisks int
}

// RestoreSet makes a scale set whose instances are copies of real ones, and run at once.
func (c *Cloud) RestoreSet(spec Spec, members []Member) *Set {
	spec.Capacity = 0
	s := c.AddSet(spec)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.spec.Capacity = len(members)
	s.edits++
	if spec.Flexible { // Its instances have no numbers to go by, and may be those of another simulation.
		s.nextID = 36 * 36 * 36 * 36
	}
	for _, member := range members {
		s.restore(member)
	}
	return s
}

func (s *Set) restore(member Member) {
	s.cloud.addresses++
	v := &vm{
		set: s, id: member.ID, vmID: s.cloud.guid("instance of " + s.spec.Name), name: member.ComputerName, zone: member.Zone,
		created: time.Now(), etag: 1, model: s.spec.Model, profile: s.edited, address: s.cloud.newestAddress(),
	}
	v.model.DataDisks = member.DataDisks
	if !s.spec.Image.floats() || member.Image.Source != s.spec.Image.Source {
		v.model.Image = member.Image
	}
	// A new instance must get neither the ID nor the name of this one.
	if number, err := strconv.Atoi(member.ID); err == nil {
		s.nextID = max(s.nextID, number+1)
	}
	if suffix, ok := strings.CutPrefix(v.node(), strings.ToLower(s.spec.ComputerNamePrefix)); ok && len(suffix) == len("000000") {
		if number, err := strconv.ParseInt(suffix, 36, 0); err == nil && number < 36*36*36*36*36 {
			s.nextID = max(s.nextID, int(number)+1)
		}
	}
	s.vms = append(s.vms, v)
	v.wipe(Version{Name: member.Image.Version}, true)
	v.powerOn()
}

func (c *Cloud) newestAddress() string {
	return "127.1." + strconv.Itoa(c.addresses/256) + "." + strconv.Itoa(c.addresses%256)
}

// Restore adds a version that was published at an earlier time.
func (s *Source) Restore(version Version, published time.Time) {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	s.versions[version.Name] = Version{published: published}
	s.publish(version)
}

// Fails reports whether any of the words is the name or the address of a plain machine whose application does not work.
func (c *Cloud) Fails(words ...string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	failing := c.findVM(func(v *vm) bool {
		named := func(word string) bool { return word == v.address || strings.EqualFold(word, v.name) }
		return v.plain() && !v.serving() && slices.ContainsFunc(words, named)
	})
	return failing != nil
}

// String is what the ledger calls the image.
func (r Reference) String() string {
	if r.Source == nil {
		return ""
	}
	return guest(r, "", "").Image
}
