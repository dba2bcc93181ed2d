package front

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/fs/blockstore"
)

// ServeMonitoring adds /healthz and /readyz, which any host may ask and which say
// nothing more than yes or no, and /metrics. dir is on the node's disk.
func (s *Server) ServeMonitoring(dir string, disks func() blockstore.Usage) {
	s.HandleOpen("GET /healthz", func(w http.ResponseWriter, _ *http.Request) error {
		_, err := fmt.Fprintln(w, "ok")
		return err
	})
	s.HandleOpen("GET /readyz", func(w http.ResponseWriter, r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
		defer cancel()
		if slices.Contains(s.holders(ctx), 0) {
			return fault.Unavailable.Errorf("not ready: `bigc status` says why")
		}
		_, err := fmt.Fprintln(w, "ok")
		return err
	})
	s.HandleStream("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ trust.Caller) error {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), s.measure(r.Context(), dir, disks))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
		return nil
	})
}

// readings are the metrics of one moment.
type readings []prometheus.Metric

func (readings) Describe(chan<- *prometheus.Desc) {}

func (r readings) Collect(out chan<- prometheus.Metric) {
	for _, m := range r {
		out <- m
	}
}

func (s *Server) measure(ctx context.Context, dir string, disks func() blockstore.Usage) (all readings) {
	var labels prometheus.Labels
	read := func(kind prometheus.ValueType, name, help string, value float64) {
		all = append(all, prometheus.MustNewConstMetric(prometheus.NewDesc("bigc_"+name, help, nil, labels), kind, value))
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	c := s.coordinator

	read(gauge, "certificate_expiry_timestamp_seconds", "When this node's certificate ends.", float64(c.Credentials.Certificate().NotAfter.Unix()))
	if free, total, err := blockstore.DiskSpace(dir); err == nil {
		read(gauge, "disk_free_bytes", "Free space on the data directory's disk.", float64(free))
		read(gauge, "disk_size_bytes", "Size of the data directory's disk.", float64(total))
	}
	for _, d := range disks().Disks {
		labels = prometheus.Labels{"disk": d.Path}
		read(gauge, "block_disk_failed", "Whether a disk for blocks has failed or is missing.", one(d.Failure != ""))
		read(gauge, "block_disk_free_bytes", "Space that blocks may still take on a disk.", float64(d.Free))
		read(gauge, "block_disk_used_bytes", "Space that replicas take on a disk.", float64(d.Used))
	}
	labels = nil
	var nodes, up, lost, voters, votersUp float64
	for _, n := range c.Transport.Book().Nodes() {
		nodes, up, lost = nodes+1, up+one(n.Alive), lost+one(n.Lost)
		voters, votersUp = voters+one(n.Voter), votersUp+one(n.Voter && n.Alive)
	}
	read(gauge, "nodes", "Registered nodes.", nodes)
	read(gauge, "nodes_up", "Nodes that this one sees alive.", up)
	read(gauge, "nodes_lost", "Nodes whose work has gone to others.", lost)
	read(gauge, "voters", "Voters.", voters)
	read(gauge, "voters_up", "Voters that this node sees alive.", votersUp)

	for _, g := range c.Groups {
		status := g.Status()
		if !status.Replica {
			continue
		}
		if labels = nil; g.Name == "namenode" && status.Leader == c.Self.Node.ID {
			if census, err := s.census(ctx); err == nil {
				read(gauge, "blocks", "Blocks in the file system. Only the NameNode reports it.", float64(census.Blocks))
				read(gauge, "blocks_missing", "Blocks with no sound replica on a node that is up.", float64(census.Missing))
				read(gauge, "blocks_under_replicated", "Readable blocks with fewer replicas up than they should have.", float64(census.Short))
				read(gauge, "blocks_misplaced", "Blocks whose replicas are all in one rack, of several.", float64(census.Misplaced))
			}
		}
		labels = prometheus.Labels{"role": g.Name}
		read(gauge, "role_has_leader", "Whether this replica knows a leader.", one(status.Leader != 0))
		read(gauge, "role_is_leader", "Whether this node holds the role.", one(status.Leader == c.Self.Node.ID))
		read(gauge, "raft_term", "Rises with every election.", float64(status.Term))
		read(gauge, "raft_applied_index", "The last log entry that this replica applied.", float64(status.Applied))
		writes, took := g.LogWrites()
		read(counter, "raft_log_writes_total", "Synced writes of entries to the log.", float64(writes))
		read(counter, "raft_log_write_seconds_total", "Time spent in them.", took.Seconds())
	}
	labels = prometheus.Labels{"version": c.Self.Version, "cluster": c.Credentials.Pin.Cluster(), "rack": c.Self.Node.Rack}
	read(gauge, "node_info", "Always 1.", 1)
	return all
}

func one(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
