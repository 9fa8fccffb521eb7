package perceptron

import (
	"math"
	"slices"

	"plabatch/internal/dataset"
	"plabatch/internal/kernel"
	"plabatch/internal/numeric/exact"
)

// BytesPerModel bounds the memory that Train needs for one model, given how many rows it trains on. Train
// holds the working memory of all the models that share Data and a seed at once, and every Result.
func (o Options) BytesPerModel(rows, features int) (working, result int64) {
	const (
		fixed = 2 << 10
		// Two lists of examples. A screen adds five more, with up to a quarter of the rows and spare capacity.
		perRow = 2*4 + 6
		// Its index and its segment in two orders, for blocks that may be as short as minBlockRows.
		perRowInBlocks = (4 + 4 + 2*16 + minBlockRows - 1) / minBlockRows
		// The weights, the start, the average's sum or the pocket, and the screen's two snapshots.
		perFeature = 5 * 8
	)
	// The buffers for a segment's updates, and the average's total for each row of a small matrix.
	buffers := 48*min(rows, maxSegmentRows) + 8*maxRowsByRow
	working = fixed + int64(buffers) + (perRow+perRowInBlocks)*int64(rows) + perFeature*int64(features)
	return working, 2*8*int64(features) + 2*8*int64(min(o.Epochs, historyLimit))
}

// begin returns a team's learners, which have begun their first pass. Those that take the same rows are
// neighbours. They are valid until the next call.
func (d *driver[T]) begin(team []*Problem) ([]*learner[T], error) {
	d.team, d.tiled = d.team[:0], d.tiled[:0]
	for i, p := range team {
		l := d.newLearner(p)
		if err := d.listExamples(l); err != nil {
			return nil, err
		}
		if l.rowSet = slices.IndexFunc(d.team, l.takesSameRows); l.rowSet < 0 {
			l.rowSet = i
		}
		d.team = append(d.team, l)
	}
	slices.SortStableFunc(d.team, func(a, b *learner[T]) int { return a.rowSet - b.rowSet })

	x := &team[0].Data.trained
	for _, l := range d.team {
		if x.Sparse != nil && l.chooseLoop(len(team), 1, false) == tiled {
			d.tiled = append(d.tiled, l.Learner)
		} else {
			d.kernel.Reset(l.Learner, x)
		}
	}
	if err := d.kernel.ResetTeam(d.tiled, x, d.Memory, d.Rule == Averaged); err != nil {
		return nil, err
	}
	for _, l := range d.team {
		l.epochs = l.planEpochs()
		l.setStart()
		l.setRule()
		l.startAverage()
		l.nextPass()
	}
	return d.team, nil
}

func (l *learner[T]) takesSameRows(other *learner[T]) bool {
	return l.rows() == other.rows() && (l.takesEveryRow() ||
		slices.EqualFunc(l.base.examples, other.base.examples, func(a, b dataset.Example) bool { return a.Row() == b.Row() }))
}

// countPeers returns how many learners at the start of a team take the same rows.
func countPeers[T exact.Float](team []*learner[T]) (peers int) {
	for peers < len(team) && team[peers].rowSet == team[0].rowSet {
		peers++
	}
	return peers
}

// newLearner returns a learner that has the buffers of a finished one, if there is any. Small groups would
// otherwise spend much of their time on allocation.
func (d *driver[T]) newLearner(p *Problem) *learner[T] {
	var l *learner[T]
	if last := len(d.finished) - 1; last >= 0 {
		l, d.finished = d.finished[last], d.finished[:last]
	} else {
		l = &learner[T]{Learner: new(kernel.Learner[T])}
	}
	p.Result = Result{}
	*l = learner[T]{
		Learner: l.Learner, kernel: d.kernel, options: d.Options, problem: p, data: p.Data, result: &p.Result,
		base: l.base, blocks: l.blocks, inBaseOrder: l.inBaseOrder, shuffled: l.shuffled,
		start: dataset.Plane{W: l.start.W[:0]}, average: average{factors: l.average.factors, byRow: l.average.byRow[:0]},
		history: history{counts: l.history.counts[:0]}, minMistakes: math.MaxInt64, pocket: pocket{errors: math.Inf(1)},
	}
	if d.DropLast {
		l.lastBuffer = &d.last
	}
	return l
}

// listExamples gives a learner its examples in the base order, and a buffer for each epoch's order.
func (d *driver[T]) listExamples(l *learner[T]) (err error) {
	data := l.data
	if d.listed, err = reserve(d.Memory, d.listed, len(data.indices)); err != nil {
		return err
	}
	l.blocks, l.base.starts = l.blocks[:0], append(l.base.starts[:0], 0)
	lister := l.problem.Task.Lister(data.sources, data.indices, l.problem.Index)
	for block := range data.blockRadius {
		d.listed = lister.Append(d.listed, min((block+1)*data.blockRows, len(data.indices)))
		l.blocks = append(l.blocks, int32(block))
		l.base.starts = append(l.base.starts, int32(len(d.listed)))
	}
	if len(d.listed) == len(data.indices) {
		l.base.examples, d.listed = d.listed, l.base.examples
	} else {
		// A pair of classes keeps only as much memory as its own rows need.
		if l.base.examples, err = reserve(d.Memory, l.base.examples, len(d.listed)); err != nil {
			return err
		}
		l.base.examples = append(l.base.examples, d.listed...)
	}
	l.base.examples = padded(l.base.examples)
	l.inBaseOrder = visitOrder{l.base.examples, l.base.cut(data, l.blocks, l.inBaseOrder.segments)}
	if d.Order == Cyclic {
		return nil
	}

	l.random = newRandom(data.Key, l.problem.Seed, forEpochs)
	l.shuffled.segments = append(l.shuffled.segments[:0], l.inBaseOrder.segments...)
	if d.Order == Random {
		for i := range l.shuffled.segments {
			l.shuffled.segments[i].radius = data.radius
		}
	}
	if l.shuffled.examples, err = reserve(d.Memory, l.shuffled.examples, l.rows()); err != nil {
		return err
	}
	l.shuffled.examples = padded(l.shuffled.examples[:l.rows()])
	return nil
}

// setStart sets the first weights, unless they are zero.
func (l *learner[T]) setStart() {
	switch p := l.problem; {
	case p.Start != nil:
		l.SetWeights(l.data.Scaler.Scale(*p.Start))
	case p.RandomStart:
		source, features := newRandom(l.data.Key, p.Seed, forStart), l.data.trained.Features()
		l.start.W = slices.Grow(l.start.W, features)
		for range features {
			l.start.W = append(l.start.W, source.signed())
		}
		l.start.Bias = source.signed()
		l.SetWeights(l.start)
	default:
		return
	}
	l.start = l.Weights(l.start.W)
}

func (l *learner[T]) setRule() {
	d, p := l.data, l.problem
	l.rule = kernel.Rule[T]{
		ClassSteps: [2]T{T(p.Eta * p.ClassWeights[0]), T(p.Eta * p.ClassWeights[1])},
		RowWeights: dataset.Cells[T](&d.rowWeights), MaxRowWeight: d.maxRowWeight,
	}
	if p.Margin > 0 || l.options.Rule == Averaged {
		if l.result.MeanNorm = d.meanNorm; !l.takesEveryRow() {
			l.result.MeanNorm = meanNorm(d, l.base.examples)
		}
		l.result.UnitMargin = p.Eta * l.result.MeanNorm
		if l.options.Rule == Averaged && d.terms > 0 {
			// A term that few rows have gets few updates, so it needs longer steps against the margin. A token has its idf.
			l.result.UnitMargin *= min(max(math.Sqrt(8*l.result.MeanNorm/float64(max(d.terms-d.Scaler.Tokens, 1))), 0.25), 1)
		}
	}
	if p.Margin > 0 {
		l.rule.Threshold = p.Margin * l.result.UnitMargin
		if p.StartBias != 0 && p.Start == nil && !p.RandomStart {
			l.SetWeights(dataset.Plane{Bias: p.StartBias * l.rule.Threshold})
			l.start.Bias = float64(*l.Bias())
		}
		return
	}
	l.rule.Integral = allIntegers(l.rule.ClassSteps[:]) && allIntegers(l.start.W) && math.Trunc(l.start.Bias) == l.start.Bias && isIntegral[T](d)
}
