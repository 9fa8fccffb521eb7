package train

import (
	"context"

	"plabatch/internal/sched"
	"plabatch/internal/train/plan"
)

// Preview reads the input and plans a job's models, but neither trains nor writes.
func Preview(ctx context.Context, res sched.Resources, job Job) (*Summary, error) {
	r := &run{job: job, res: res, summary: new(Summary)}
	memory := res.Memory.NewArena()
	defer memory.Free()
	if err := r.makePlan(ctx, memory); err != nil {
		return nil, err
	} else if err := r.matchWarmStart(ctx); err != nil {
		return nil, err
	}
	err := sched.Run(ctx, res, r.plan, r.input, sched.Stages[*plan.Target]{
		Process: func(_ context.Context, chunk sched.Chunk) (targets []*plan.Target, _ error) {
			for _, s := range chunk.Sets {
				targets = append(targets, s.Targets...)
			}
			return targets, nil
		},
		Write: func(targets []*plan.Target) error {
			for _, t := range targets {
				r.summary.addPlanned(r.plan, t)
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return r.summary, r.completeSummary()
}
