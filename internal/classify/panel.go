package classify

import (
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/numeric/score"
)

// Want says what is wanted besides the classes.
type Want struct {
	// Without Scores, only a BySign classifier's are given. The others' are 0, or NaN for no answer.
	Scores bool
	// Probabilities affects only the speed.
	Probabilities bool
}

// Panel is classifiers that answer for the same rows, and share the passes over them. Goroutines may share it.
type Panel struct {
	// Members that are not Usable give no answers.
	Members []*Classifier
	Want    Want
	// Rows is about how many it will answer for in all, which affects only the speed.
	Rows int

	once   sync.Once
	passes []*pass
}

// pass is members of a panel that read the same φ, and are scored in the same way.
type pass struct {
	lead    *Classifier
	members []int
	planes  []dataset.Plane // the members' in turn
	perRow  int             // about how many of them a row needs
	// exactly says that so many of the exact scores are needed that it pays to compute them all.
	exactly bool

	exact     lazy[score.ExactPlanes]
	estimated [2]lazy[score.Planes] // for float64 and for float32
}

// lazy is a value that the first goroutine to need it prepares.
type lazy[T any] struct {
	once  sync.Once
	value *T
	err   error
}

func (l *lazy[T]) get(prepare func(*T) error) (*T, error) {
	l.once.Do(func() {
		l.value = new(T)
		l.err = prepare(l.value)
	})
	return l.value, l.err
}

// Usable reports whether a classifier, which may be nil, gives answers.
func (c *Classifier) Usable() bool { return c != nil && c.Failed == nil }

// needs returns about how many estimates and how many exact scores a row's answer takes.
func (c *Classifier) needs(want Want) (estimates, exact int) {
	estimates, exact = len(c.Models), 1
	if c.Decision == ByVote {
		estimates, exact = min(estimates, 3*len(c.Classes)/2), len(c.Classes)-1
	}
	switch {
	case c.Decision == BySign || want.Probabilities && c.Calibrations != nil:
		return 0, len(c.Models)
	case !want.Scores:
		return estimates, 0
	}
	return estimates, exact
}

// readsAs reports whether two classifiers make the same φ of every row.
func (c *Classifier) readsAs(other *Classifier) bool {
	a, b := c.Models[0], other.Models[0]
	return c.sharedFill && other.sharedFill && slices.Equal(a.Fill, b.Fill) && a.Standard.Equal(b.Standard) && slices.Equal(c.Sparse, other.Sparse)
}

func (p *Panel) divide() {
	for member, c := range p.Members {
		if !c.Usable() {
			continue
		}
		estimates, exact := c.needs(p.Want)
		exactly := exact*linalg.TileColumns[float64]() >= len(c.Models)
		at := slices.IndexFunc(p.passes, func(other *pass) bool { return other.exactly == exactly && c.readsAs(other.lead) })
		if at < 0 {
			at, p.passes = len(p.passes), append(p.passes, &pass{lead: c, exactly: exactly})
		}
		to := p.passes[at]
		to.members, to.perRow = append(to.members, member), to.perRow+estimates
		for _, m := range c.Models {
			to.planes = append(to.planes, m.Predicting())
		}
	}
}

// worthBlocks reports whether so many rows repay the cost of setting up a block.
func (p *Panel) worthBlocks(rows int) bool {
	const minProducts = 512
	products := 0
	for _, c := range p.Members {
		if c.Usable() {
			products += len(c.Models) * (len(c.Models[0].W) - len(c.Models[0].Sparse) + 16)
		}
	}
	return rows*products >= minProducts
}

// BlockRows is a number of rows that makes whole blocks.
const BlockRows = 8 * linalg.TileRows

// blockRows returns how many rows keep their cells and their scores in the second-level cache.
func blockRows(width, planes int) int {
	const cells, most = 1 << 15, 8 * BlockRows
	if rows := min(cells/planes, 32*cells/max(width, 1)); rows < BlockRows {
		return max(2, rows/linalg.TileRows) * linalg.TileRows
	}
	return max(1, min(most, cells/max(width, planes))/BlockRows) * BlockRows
}

// PredictRows is Predict for every member of a panel, at some ascending rows of x. gaps says that some of
// those may be incomplete. It passes take each member's answers in order, for the rows from rows[at]
// on. Within take, Seek picks the row for Probabilities.
func (s *Scorer) PredictRows(p *Panel, x *dataset.Matrix, rows []int32, missing bool, take func(member, at int, predictions []Prediction)) error {
	s.classOnly = !p.Want.Scores
	defer func() { s.classOnly, s.source = false, oneByOne }()
	singly := func(member int) {
		c, run := p.Members[member], BlockRows
		if c.Calibrations != nil { // probabilities are of the row at hand
			run = 1
		}
		for at := 0; at < len(rows); at += run {
			s.predictions = s.predictions[:0]
			for _, row := range rows[at:min(at+run, len(rows))] {
				s.predictions = append(s.predictions, s.Predict(c, x, int(row), missing && x.HasMissing(int(row))))
			}
			take(member, at, s.predictions)
		}
	}
	if !p.worthBlocks(len(rows)) {
		for member, c := range p.Members {
			if c.Usable() {
				singly(member)
			}
		}
		return nil
	}
	p.once.Do(p.divide)
	for _, pass := range p.passes {
		var fill []float64
		if missing {
			fill = pass.lead.Models[0].Fill
			if !pass.lead.sharedFill {
				singly(pass.members[0])
				continue
			}
		}
		err := s.eachBlock(pass, fill, x, rows, p.Rows, func(at int) {
			s.firstPlane = 0
			for _, member := range pass.members {
				take(member, at, s.predictBlock(p.Members[member]))
				s.firstPlane += len(p.Members[member].Models)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBlock loads some rows a block at a time, and passes on the place among them where each starts.
func (s *Scorer) eachBlock(p *pass, fill []float64, x *dataset.Matrix, rows []int32, allRows int, do func(at int)) error {
	for at, size := 0, blockRows(len(p.planes[0].W)-len(p.lead.Models[0].Sparse), len(p.planes)); at < len(rows); at += size {
		if err := s.load(p, s.expand(p.lead, fill, x, rows[at:min(at+size, len(rows))]), allRows); err != nil {
			return err
		}
		do(at)
	}
	return nil
}

// load makes phi the block at hand.
func (s *Scorer) load(p *pass, phi *dataset.Matrix, allRows int) error {
	s.phi, s.refill = phi, false
	if p.exactly {
		planes, err := p.exact.get(func(to *score.ExactPlanes) error { return to.Prepare(p.lead.memory, phi, p.planes) })
		s.source = fromExact
		if err == nil {
			s.exact.Load(planes, phi)
		}
		return err
	}
	layout := &p.estimated[0]
	if phi.IsFloat32() {
		layout = &p.estimated[1]
	}
	planes, err := layout.get(func(to *score.Planes) error {
		return to.PrepareIn(p.lead.memory, phi, p.planes, max(allRows, phi.Rows), float64(p.perRow))
	})
	s.source = fromEstimates
	if err == nil {
		s.estimates.Load(planes, phi, 0, phi.Rows)
	}
	return err
}

func (s *Scorer) predictBlock(c *Classifier) []Prediction {
	s.predictions = linalg.Resized(s.predictions, s.phi.Rows)
	if c.Decision == BySign {
		return c.PredictionsBySign(s.predictions, s.exact.Scores(s.firstPlane))
	}
	for i := range s.predictions {
		s.phiRow = i
		s.predictions[i] = s.decide(c)
	}
	return s.predictions
}

// Seek makes the row of one of the answers that Answer is passing on the row at hand.
func (s *Scorer) Seek(prediction int) {
	if s.source != oneByOne {
		s.phiRow = prediction
	}
}
