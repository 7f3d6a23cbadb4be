package sleep

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

const (
	// worthStopping is the least memory for which a slower wake is a fair price.
	worthStopping = 64 << 20
	// retryTime is how often the machine looks again whether the control plane can be stopped.
	retryTime = time.Minute
	// reconnectTime is a little over the first back-off of a client whose watch has broken.
	reconnectTime = 2 * time.Second
	// backOffMemory is a little over the time for which client-go doubles that back-off at each further break.
	backOffMemory = 150 * time.Second
	// minSettleTime is the least time that the controllers get to catch up after a start.
	minSettleTime = 10 * time.Second
	// minAlarmLead is the least time before an alarm at which a stopped control plane is started.
	minAlarmLead = 30 * time.Second
	// Starting the control plane more often than every rareErrand costs more than its memory is worth.
	rareErrand = 10 * time.Minute
)

// memory is the part of a machine's state that is about giving memory back.
//
// It first pages out what it can. Without swap that leaves the heaps, of which the API
// server's is half, so it then stops the components that keep no state of their own.
type memory struct {
	// since is when the cluster first fell asleep after its last use. Errands do not move it.
	since time.Time
	// pagedOutAt is zero after a wake, and ran says that something may have read pages in again.
	pagedOutAt time.Time
	ran        bool
	// triedAt is when a release last ended: with released, or with what keptBy names in the way.
	triedAt  time.Time
	released bool
	keptBy   string
	// polledBy last needed the API server, at polledAt.
	polledBy string
	polledAt time.Time
	// startedAt is the end of the last start, and startTime is what it took. Other waits scale with that, to suit a slow machine.
	startedAt, settledAt time.Time
	startTime            time.Duration
}

func (s *memory) frozen() {
	if s.ran = true; s.since.IsZero() {
		s.since = time.Now()
	}
}

func (s *memory) woken() {
	s.pagedOutAt, s.triedAt, s.released, s.keptBy = time.Time{}, time.Time{}, false, ""
}

func (s *memory) lead() time.Duration { return max(minAlarmLead, 4*s.startTime) }

// releaseAt is when release has something to do, or zero.
func (m *Machine) releaseAt() time.Time {
	s, after := &m.memory, m.config.ReleaseAfter
	switch {
	case after == 0 || s.released && !s.ran:
		return time.Time{}
	case m.phase == stopped:
		// The clients that still run have reconnected by then, and are done with the code for that.
		return s.triedAt.Add(reconnectTime)
	case s.released:
		return s.pagedOutAt.Add(after)
	case s.keptBy != "":
		return s.triedAt.Add(min(after, retryTime))
	}
	return s.since.Add(after)
}

func (m *Machine) release(ctx context.Context) {
	s := &m.memory
	// What brief thaws read back in is paged out again, but not after each of them,
	// and not before the stop has been tried, which they could otherwise put off for ever.
	again := !s.triedAt.IsZero() && time.Since(s.pagedOutAt) >= m.config.ReleaseAfter
	if s.ran && (m.phase == stopped || s.pagedOutAt.IsZero() || again) {
		s.pagedOutAt, s.ran = time.Now(), false
		var err error
		if !m.unless(ctx, needsAPI, func(ctx context.Context) { err = m.cluster.PageOut(ctx) }) {
			return
		} else if err != nil {
			log.Print(err)
		}
	}
	if s.released {
		return
	}
	var stops bool
	err := m.obstacle()
	if !m.unless(ctx, needsAPI, func(ctx context.Context) {
		if m.cluster.Stoppable() < worthStopping {
			err = nil
		} else if err == nil {
			err = m.cluster.Stop(ctx)
			stops = err == nil
		}
	}) && !stops {
		return
	}
	switch s.triedAt = time.Now(); {
	case stops:
		log.Print("released memory, and stopped the control plane")
		m.phase, m.streamsAt, s.released, s.keptBy, s.ran = stopped, time.Time{}, true, "", true
	case err == nil:
		log.Print("released memory")
		s.released, s.keptBy = true, ""
	case err.Error() != s.keptBy:
		log.Printf("cannot release all memory: %v", err)
		s.keptBy = err.Error()
	}
}

// obstacle names what would need a stopped control plane again before long.
func (m *Machine) obstacle() error {
	if name := m.frequentErrand(m.alarms); name != "" {
		return errors.New(name)
	}
	for _, alarm := range m.alarms {
		if time.Until(alarm.At) < 2*m.memory.lead() {
			return fmt.Errorf("%s is due soon", alarm.Name)
		}
	}
	if s := m.memory; s.polledBy != "" && time.Since(s.polledAt) < m.config.ReleaseAfter {
		return fmt.Errorf("%s uses the API", s.polledBy)
	}
	return nil
}

// frequentErrand names an alarm that comes too often for a stop to pay, or returns "".
func (m *Machine) frequentErrand(alarms []Alarm) string {
	for _, alarm := range alarms {
		if alarm.Every > 0 && alarm.Every < max(min(m.config.ReleaseAfter, rareErrand), 3*m.memory.lead()) {
			return recurring(alarm.Name, alarm.Every)
		}
	}
	return ""
}

// start takes the cluster from stopped or starting to awake.
func (m *Machine) start() {
	s, began := &m.memory, time.Now()
	again := !s.startedAt.IsZero() && time.Since(s.startedAt) < backOffMemory
	m.unlocked(func() { m.cluster.Start(again) })
	m.phase, s.startedAt, s.startTime = awake, time.Now(), time.Since(began)
	s.settledAt = time.Now().Add(max(minSettleTime, 2*s.startTime))
	log.Printf("started the control plane in %s", s.startTime.Round(time.Millisecond))
}
