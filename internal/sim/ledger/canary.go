package ledger

import (
	"slices"
	"strings"
	"time"
)

// takeOff begins a machine's flight, unless it has one.
func (l *Ledger) takeOff(a *account) {
	if a.flight == nil {
		a.flight = &Flight{Machine: a.String(), Began: time.Now()}
		l.flights = append(l.flights, a.flight)
		a.health.disk = a.Disk
		a.tookOff = time.Now()
	}
}

func (l *Ledger) land(a *account) {
	if a.flight != nil {
		a.flight.Ended, a.flight = time.Now(), nil
	}
	a.health.curing = false
}

// up notes that a machine's guest works. One that scaleroll did not bring needs no trial.
func (l *Ledger) up(a *account) {
	a.joined = true
	now := sighting{a.Guest, a.given, a.disrupted}
	if a.lastUp == now {
		return // Each change to any node brings every machine here, and entering the same again would add nothing.
	}
	a.lastUp = now
	if !slices.Contains(l.images[a.Set], a.Guest.Image) {
		l.images[a.Set] = append(l.images[a.Set], a.Guest.Image)
	}
	key := a.trialOf(a.Guest)
	if _, tried := l.tried[key]; !tried && a.given == a.Guest {
		l.tried[key] = time.Now()
	} else if a.given != a.Guest && !a.disrupted {
		l.tried[key] = time.Time{}
	}
}

// sighting is what a machine ran while it was up, and what scaleroll had done to it.
type sighting struct {
	guest, given Guest
	disrupted    bool
}

// trialOf says what needs a canary of its own. A Flexible set does not show that its boot data have changed.
func (a *account) trialOf(guest Guest) trial {
	if a.Flexible {
		guest.BootData = ""
	}
	return trial{a.Set, guest}
}

// give enters that scaleroll leads a machine towards a guest. It is the first half of invariant 7:
// until a canary has passed, it is the only healthy machine that is taken.
func (l *Ledger) give(a *account, guest Guest) {
	// A gap can be filled only with what the model names by then.
	size := l.balance(a.Set)
	overtaken := l.overtaken(a) || a.proving() && size.deleted >= size.raised && size.deleted > 0 && size.opened.Before(l.races.retargeted)
	if l.takeOff(a); !slices.Contains(a.flight.Images, guest.Image) {
		a.flight.Images = append(a.flight.Images, guest.Image)
	}
	a.sound = a.sound && (!a.disrupted || a.given == guest) // one that is down already is no canary for another target
	a.given, a.skipped = guest, overtaken || a.unwatched || a.proving() && l.withoutKubernetes(a, guest.Image)
	a.unwatched = a.skipped && !overtaken
	if !a.disrupted {
		a.foundBroken, a.back = a.Broken && a.Guest.Image == guest.Image, l.older(a, guest)
	}
	// Azure shows no boot data. Whether this call brings the new ones cannot be learnt, so another roll is the safe course.
	if l.unaware(l.races.bootData) {
		a.excused = max(a.excused, 1)
	}
	since, tried := l.tried[a.trialOf(guest)]
	// Nothing but Azure shows whether a bastion works, so there is no trial to wait for.
	if a.disrupted || !a.sound || a.skipped || a.Role == "bastion" || tried && (time.Since(since) >= l.rules.Soak || a.back || l.hurried(a, guest.Image)) {
		return
	}
	canaries := l.those(func(other *account) bool {
		return other != a && other.Set == a.Set && other.given == guest && other.sound && other.back == a.back && other.meddled.IsZero() && (other.disrupted || other.Guest == guest)
	})
	if len(canaries) > 0 {
		l.violate(7, "%s was taken for %s before the canary %s had passed", a, guest.Image, canaries[0])
	}
}

// KeptOut enters whether the hook that puts a machine back into service has refused to. Such a machine is no canary.
func (l *Ledger) KeptOut(set, instance string, out bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.machines {
		if a.Set == set && a.Instance == instance {
			a.keptOut = out
		}
	}
}

// older reports whether the set ran the guest's image before the one that the machine runs. A rollback has no soak.
func (l *Ledger) older(a *account, guest Guest) bool {
	images := l.images[a.Set]
	return slices.Contains(images[:max(0, slices.Index(images, a.Guest.Image))], guest.Image)
}

// checkHurt is the second half: a bad target costs one instance. One that Azure evicts gives no verdict, and is not counted.
func (l *Ledger) checkHurt(m Machine) {
	hurt := l.those(func(a *account) bool {
		return a.Broken && !a.foundBroken && !a.evicted && a.Set == m.Set && a.Guest == m.Guest && a.given == m.Guest
	})
	if len(hurt) > 1 {
		l.violate(7, "%s was given to %s", m.Guest.Image, strings.Join(hurt, " and "))
	}
}

// those names the machines that match, and that are neither gone nor skipped.
func (l *Ledger) those(match func(*account) bool) (names []string) {
	for _, a := range l.machines {
		if !a.Gone && !l.letGo(a) && match(a) {
			names = append(names, a.String())
		}
	}
	slices.Sort(names)
	return names
}
