package classify

import (
	"slices"
	"sync"

	"plabatch/internal/dataset"
	"plabatch/internal/model"
	"plabatch/internal/numeric/linalg"
	"plabatch/internal/numeric/score"
)

// Panel is rules that predict the same rows, and share the passes over them. Goroutines may share it.
type Panel struct {
	// Rules that are not Usable give no predictions.
	Rules []*Rule
	Want  Want
	// Rows is about how many it will predict in all, which affects only the speed.
	Rows int

	once   sync.Once
	passes []*pass
}

// pass is rules of a panel that read the same terms, and are scored in the same way.
type pass struct {
	first  *Rule
	rules  []int
	planes []dataset.Plane // the rules' in turn
	perRow int             // about how many of them a row needs
	// exactly says that so many of the exact scores are needed that it pays to compute them all.
	exactly   bool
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

// BlockRows is a number of rows that makes whole blocks.
const BlockRows = 8 * linalg.TileRows

// blockRows returns how many rows keep their cells and their scores in the second-level cache.
func blockRows(width, planes int) int {
	const cells, most = 1 << 15, 8 * BlockRows
	if rows := min(cells/planes, 32*cells/max(width, 1)); rows < BlockRows {
		return max(1, rows/(2*linalg.TileRows)) * 2 * linalg.TileRows
	}
	return max(1, min(most, cells/max(width, planes))/BlockRows) * BlockRows
}

// needs returns about how many estimates and how many exact scores a row's prediction takes.
func (r *Rule) needs(want Want) (estimates, exact int) {
	estimates, exact = len(r.Models), 1
	if r.Decision == ByVote {
		estimates, exact = min(estimates, 3*len(r.Classes)/2), len(r.Classes)-1
	}
	switch {
	case r.Decision == BySign || want.Probabilities && r.Calibrations != nil:
		return 0, len(r.Models)
	case !want.Scores:
		return estimates, 0
	}
	return estimates, exact
}

func (p *Panel) divide() {
	for index, r := range p.Rules {
		if !r.Usable() {
			continue
		}
		estimates, exact := r.needs(p.Want)
		exactly := exact*linalg.TileColumns[float64]() >= len(r.Models)
		at := slices.IndexFunc(p.passes, func(other *pass) bool {
			return other.exactly == exactly && other.first.Generation == r.Generation && r.Transform.Equal(&other.first.Transform)
		})
		if at < 0 {
			at, p.passes = len(p.passes), append(p.passes, &pass{first: r, exactly: exactly})
		}
		to := p.passes[at]
		to.rules, to.perRow = append(to.rules, index), to.perRow+estimates
		for _, m := range r.Models {
			to.planes = append(to.planes, m.Predicting())
		}
	}
}

// worthBlocks reports whether so many rows repay the cost of setting up a block.
func (p *Panel) worthBlocks(rows int) bool {
	const minProducts = 512
	products := 0
	for _, r := range p.Rules {
		if r.Usable() {
			products += len(r.Models) * (r.denseTerms() + 16)
		}
	}
	return rows*products >= minProducts
}

func (r *Rule) denseTerms() int { return len(r.Models[0].W) - len(r.Models[0].Sparse) }

// Predict passes take each rule's predictions for some ascending rows, in order and a block at a time. They last only
// for the call. A row has none if its terms overflow, or if it has a missing value that the rule does not impute.
func (p *Panel) Predict(in Input, rows []int32, take func(rule int, p *Predictions)) error {
	s := scorers.Get().(*scorer)
	defer scorers.Put(s)
	s.want = p.Want
	inBlocks := p.worthBlocks(len(rows))
	for index, r := range p.Rules {
		if len(rows) > 0 && (!inBlocks || !r.Usable()) {
			take(index, s.predictOneByOne(r, in, rows))
		}
	}
	if !inBlocks {
		return nil
	}
	p.once.Do(p.divide)
	for _, pass := range p.passes {
		err := s.eachBlock(pass, in, rows, p.Rows, func(rows []int32) {
			s.firstPlane = 0
			for _, index := range pass.rules {
				take(index, s.predictBlock(p.Rules[index], rows))
				s.firstPlane += len(p.Rules[index].Models)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBlock scores some rows a block at a time.
func (s *scorer) eachBlock(p *pass, in Input, rows []int32, allRows int, do func(rows []int32)) error {
	for rows := range slices.Chunk(rows, blockRows(p.first.denseTerms(), len(p.planes))) {
		s.transform(&p.first.Transform, in.For(p.first), rows)
		if err := s.scoreBlock(p, allRows); err != nil {
			return err
		}
		do(rows)
	}
	return nil
}

func (s *scorer) scoreBlock(p *pass, allRows int) error {
	if p.exactly {
		planes, err := p.exact.get(func(to *score.ExactPlanes) error { return to.Prepare(p.first.memory, s.terms, p.planes) })
		if s.source = fromExact; err == nil {
			s.exact.Load(planes, s.terms)
		}
		return err
	}
	layout := &p.estimated[0]
	if s.terms.IsFloat32() {
		layout = &p.estimated[1]
	}
	planes, err := layout.get(func(to *score.Planes) error {
		return to.Prepare(p.first.memory, s.terms, p.planes, max(allRows, s.terms.Rows), float64(p.perRow))
	})
	if s.source = fromEstimates; err == nil {
		s.estimates.Load(planes, s.terms, 0, s.terms.Rows)
	}
	return err
}

// Scores passes on the scores of some of a rule's Models, by their indices among those given, for ascending rows from
// rows[at] on.
func (r *Rule) Scores(models []*model.Model, in Input, rows []int32, take func(model, at int, scores []float64)) error {
	s, p, at := scorers.Get().(*scorer), &pass{first: r, exactly: true}, 0
	defer scorers.Put(s)
	for _, m := range models {
		p.planes = append(p.planes, m.Predicting())
	}
	return s.eachBlock(p, in, rows, len(rows), func(rows []int32) {
		for k := range models {
			take(k, at, s.exact.Scores(k))
		}
		at += len(rows)
	})
}
