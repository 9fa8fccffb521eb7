package plan

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"plabatch/internal/dataset"
	"plabatch/internal/feature"
	"plabatch/internal/model"
	"plabatch/internal/sched/work"
	"plabatch/internal/store"
)

// digest is a 128-bit hash.
type digest [16]byte

// digestOf hashes each part separately, so that their boundaries count.
func digestOf(parts ...[]byte) digest {
	var buffer [8 * len(digest{})]byte
	joined := buffer[:0]
	for _, part := range parts {
		hash := xxh3.Hash128(part)
		joined = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(joined, hash.Hi), hash.Lo)
	}
	return xxh3.Hash128(joined).Bytes()
}

func (d digest) String() string { return string(hex.AppendEncode(make([]byte, 0, 2*len(d)), d[:])) }

// digestSettings hashes, for each label, the settings and names that its models depend on.
func (p *Plan) digestSettings(models int) error {
	settings := p.Settings
	settings.WarmStart = false
	if settings.Folds == 0 { // with folds, a sweep is reused whole or not at all
		settings.Seeds, settings.Etas, settings.Margins = nil, nil, nil
	}
	shared, err := json.Marshal(struct {
		Version  int
		Settings model.Settings
		Features []string
		Sparse   []feature.Column `json:",omitempty"`
	}{p.Version, settings, p.features, slices.DeleteFunc(slices.Clone(p.Columns.Features), func(c feature.Column) bool { return !c.Sparse })})
	if p.Units != nil {
		shared = slices.Concat(shared, p.Units.Weights, dataset.Bytes(p.Units.Offsets))
	}
	// On wide data, the verdicts of --prove auto depend on how many models share its budget.
	const wideTerms, manyModels = 128, 5
	if p.Grouped() {
		models = manyModels
	}
	if p.Version > 2 {
		shared = strconv.AppendInt(shared, int64(p.labelsSharing()), 10)
	} else if p.Version == 2 && p.Settings.Prove == model.ProveAuto && p.Terms() > wideTerms {
		shared = append(shared, byte(min(models, manyModels)))
	}
	if p.Version > 1 { // once, since a vocabulary makes it long
		shared = new(digestOf(shared))[:]
	}
	for _, label := range p.Columns.Labels {
		p.digests = append(p.digests, digestOf(shared, fmt.Appendf(nil, "%q %q", label.Name, label.Values)))
	}
	return err
}

// DigestFile hashes a file's content, name and partition values. Unless whole is set it reads only the end of a local
// file, where Parquet keeps each column's size and range.
func DigestFile(ctx context.Context, file store.File, whole bool) (digest string, err error) {
	var content string
	if whole || file.Remote() {
		content, err = file.Digest(ctx)
	} else {
		content, err = readTail(ctx, file)
	}
	return digestOf([]byte(content), fmt.Appendf(nil, "%q %#v%s", file.Base, file.Partitions, file.Encoding)).String(), err
}

func readTail(ctx context.Context, file store.File) (string, error) {
	const tailBytes = 256 << 10
	r, err := file.Open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	tail, err := io.ReadAll(io.NewSectionReader(r, max(r.Size()-tailBytes, 0), tailBytes))
	return strconv.FormatInt(r.Size(), 10) + string(tail), err
}

// digestNulls hashes which rows have no class.
func digestNulls(classes []uint16) digest {
	var rows []int32
	for row, class := range classes {
		if class == dataset.NoClass {
			rows = append(rows, int32(row))
		}
	}
	return digestOf(dataset.Bytes(rows))
}

// digestRows hashes a set's values, and which of its rows are trained on or held out.
func (s *TrainingSet) digestRows(ctx context.Context, pool *work.Pool) error {
	const spanBytes = 4 << 20
	cells := s.Stored.Bytes()
	if size := len(cells); size > spanBytes {
		spans := make([]byte, work.SpanCount(size, spanBytes)*len(digest{}))
		err := pool.Spans(ctx, size, spanBytes, func(span, from, to int) error {
			hash := digestOf(s.Stored.Bytes()[from:to])
			copy(spans[span*len(hash):], hash[:])
			return nil
		})
		if err != nil {
			return err
		}
		cells = spans
	}
	s.digest = digestOf(cells, dataset.Bytes(s.Stored.Residual), dataset.Bytes(s.Weights), dataset.Bytes(s.Training),
		dataset.Bytes(s.Holdout), dataset.Bytes([]uint64{s.Seed}))
	if parts := s.Stored.SparseBytes(); parts != nil {
		s.digest = digestOf(append(parts, s.digest[:])...)
	}
	if s.folds.count > 0 || s.fallback {
		s.digest = digestOf(s.digest[:], s.folds.fold, dataset.Bytes(s.Evaluated))
	}
	return nil
}

// fingerprint covers a model's rows and settings, given the digest of its set and label.
func fingerprint(labelled digest, t dataset.Task, sweep model.Sweep) string {
	return digestOf(labelled[:], dataset.Bytes([]uint64{
		uint64(t.Positive), uint64(t.Negative), uint64(sweep.Seed), math.Float64bits(sweep.Eta), math.Float64bits(sweep.Margin),
	})).String()
}

// FingerprintFrom returns the model's fingerprint given a warm start, which may be nil. The start's hash is a suffix,
// so that the audit can ignore it.
func (m *Model) FingerprintFrom(start *dataset.Plane) string {
	if start == nil {
		return m.Fingerprint
	}
	return m.Fingerprint + "-" + digestOf(dataset.Bytes(start.W), dataset.Bytes([]float64{start.Bias})).String()
}

// SameRows reports whether a stored model was trained on this model's rows, with its settings.
func (m *Model) SameRows(stored *model.Model) bool {
	rows, _, _ := strings.Cut(stored.Fingerprint, "-")
	return rows == m.Fingerprint
}
