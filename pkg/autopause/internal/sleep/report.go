package sleep

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// Totals is what has happened so far.
type Totals struct {
	Wakes       int
	LastWokenBy string
	Paused      time.Duration
}

// Report is the state at one moment.
type Report struct {
	Totals
	Asleep bool
	// Reasons are what keeps the cluster awake, by lasting or by coming back before each interval has ended.
	Reasons []Reason
	// PausesIn applies when the cluster is awake and has no reason.
	PausesIn time.Duration
	// HostForLong says that the host has been a reason for several intervals.
	HostForLong bool
	// Released says that memory has been given back, and KeptBy what prevents that.
	Released bool
	KeptBy   string
}

// Totals includes the sleep that is going on.
func (m *Machine) Totals() Totals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.totalsNow()
}

func (m *Machine) totalsNow() Totals {
	totals := m.totals
	if m.phase.asleep() {
		totals.Paused += max(time.Since(m.sleptAt), 0)
	}
	return totals
}

// Report neither wakes the cluster nor moves a timer.
func (m *Machine) Report(ctx context.Context) Report {
	alarms := m.cluster.Alarms()
	m.mu.Lock()
	defer m.mu.Unlock()
	var reasons []Reason
	if !m.phase.asleep() {
		m.unlocked(func() { reasons = m.survey(ctx) })
	}
	report := Report{Totals: m.totalsNow(), Asleep: m.phase.asleep(), Released: m.memory.released, KeptBy: m.memory.keptBy}
	if m.config.ReleaseAfter > 0 && !report.Released && report.KeptBy == "" {
		report.KeptBy = m.frequentErrand(alarms)
		if wakers := m.wakes.recurring(0); len(wakers) > 0 {
			report.KeptBy = wakers[0]
		}
	}
	if report.Asleep {
		return report
	}
	m.noteHost(reasons)
	report.HostForLong = !m.hostSince.IsZero() && time.Since(m.hostSince) >= min(max(5*m.config.Interval, 30*time.Second), 30*time.Minute)
	if m.failure != nil {
		reasons = append(reasons, Because(Work, "pausing failed: "+m.failure.Error()))
	}
	if len(reasons) == 0 {
		// A few commands in a row are no habit.
		for _, name := range m.uses.recurring(max(2*m.config.Interval, 30*time.Second)) {
			reasons = append(reasons, Because(Work, name))
		}
	}
	slices.SortFunc(reasons, func(a, b Reason) int { return strings.Compare(a.Name, b.Name) })
	report.Reasons, report.PausesIn = slices.Compact(reasons), max(time.Until(m.until), 0)
	return report
}

func (m *Machine) noteHost(reasons []Reason) {
	if !slices.ContainsFunc(reasons, func(r Reason) bool { return r.Kind == Host }) {
		m.hostSince = time.Time{}
	} else if m.hostSince.IsZero() {
		m.hostSince = time.Now()
	}
}

// burstTime is the longest pause within one use of the cluster.
const burstTime = time.Second

// history finds the names that come back, each time before horizon has passed.
type history struct {
	horizon time.Duration
	runs    map[string]run
}

// run is one name's unbroken series.
type run struct {
	first, last time.Time
	// pauses are the last two.
	pauses [2]time.Duration
}

func (h *history) note(name string) {
	now := time.Now()
	r, known := h.runs[name]
	switch pause := now.Sub(r.last); {
	case !known || pause > h.horizon+burstTime:
		if h.runs == nil {
			h.runs = map[string]run{}
		}
		maps.DeleteFunc(h.runs, func(_ string, r run) bool { return now.Sub(r.last) > h.horizon+burstTime })
		h.runs[name] = run{first: now, last: now}
	case pause >= burstTime:
		h.runs[name] = run{first: r.first, last: now, pauses: [2]time.Duration{r.pauses[1], pause}}
	}
}

// recurring words the runs of at least three that have lasted for span, and are not overdue.
func (h *history) recurring(span time.Duration) (names []string) {
	for name, r := range h.runs {
		period := max(r.pauses[0], r.pauses[1])
		if r.pauses[0] > 0 && r.last.Sub(r.first) >= span && time.Since(r.last) <= min(period*3/2, h.horizon)+burstTime {
			names = append(names, recurring(name, period))
		}
	}
	slices.Sort(names)
	return names
}

func recurring(name string, period time.Duration) string {
	return name + ", every " + period.Round(time.Second).String()
}
