package dashboard

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/tickloop/tickloop/loop"
)

const metricPrefix = "tickloop_"

// exposition writes the Prometheus text format, version 0.0.4.
type exposition struct{ text bytes.Buffer }

type label struct{ name, value string }

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// family comes before the samples of a metric.
func (m *exposition) family(name, kind, help string) {
	fmt.Fprintf(&m.text, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", metricPrefix+name, help, kind)
}

func (m *exposition) sample(name string, value float64, labels ...label) {
	m.text.WriteString(metricPrefix + name)
	if len(labels) > 0 {
		pairs := make([]string, len(labels))
		for i, l := range labels {
			pairs[i] = l.name + `="` + labelEscaper.Replace(l.value) + `"`
		}
		m.text.WriteString("{" + strings.Join(pairs, ",") + "}")
	}
	m.text.WriteString(" " + decimal(value) + "\n")
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (m *exposition) gauge(name, help string, value float64) {
	m.family(name, "gauge", help)
	m.sample(name, value)
}

func (m *exposition) counter(name, help string, value uint64) {
	m.family(name, "counter", help)
	m.sample(name, float64(value))
}

func (m *exposition) histogram(name, help string, h loop.Histogram) {
	m.family(name, "histogram", help)
	var atMost uint64
	for i, n := range h.Counts {
		atMost += n
		bound := "+Inf"
		if i < len(h.Counts)-1 {
			bound = decimal(h.Bound(i).Seconds())
		}
		m.sample(name+"_bucket", float64(atMost), label{"le", bound})
	}
	m.sample(name+"_sum", h.Sum.Seconds())
	m.sample(name+"_count", float64(atMost))
}
